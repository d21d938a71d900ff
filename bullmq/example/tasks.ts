import { defineTasks } from "@spindle/executor/task";

function isPrime(n: number): boolean {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return n > 1;
}

/** A job may run more than once. This one only computes, so that does no harm. */
export const tasks = defineTasks(import.meta, {
  countPrimes: ({ from, to }: { from: number; to: number }): number => {
    let count = 0;
    for (let n = from; n < to; n++) if (isPrime(n)) count++;
    return count;
  },
});
