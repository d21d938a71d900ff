import java.util.Arrays;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/** What Java's parallel streams gain on the loop of `sumOfSteps`. Its argument is the length. */
public class Loops {
  static int burn(int rounds) {
    int state = 1;
    for (int i = 0; i < rounds; i++) state = state * 1664525 + 1013904223;
    return state;
  }

  static double gain(int length, IntToLongFunction step) {
    double[] gains = new double[41];
    for (int round = 0; round < gains.length; round++) {
      long start = System.nanoTime(), alone = IntStream.range(0, length).mapToLong(step).sum();
      long middle = System.nanoTime(), together = IntStream.range(0, length).parallel().mapToLong(step).sum();
      gains[round] = (double) (middle - start) / (System.nanoTime() - middle);
      if (alone != together) throw new Error("Wrong sum");
    }
    Arrays.sort(gains, 20, 41);
    return gains[30];
  }

  public static void main(String[] args) {
    int length = Integer.parseInt(args[0]);
    double even = gain(length, i -> burn(500 + (i & 1)) & 255), uneven = gain(length, i -> burn(i >> 5) & 255);
    System.out.println("{\"even\":" + even + ",\"uneven\":" + uneven + "}");
  }
}
