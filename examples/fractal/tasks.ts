import { defineTasks, transfer } from "@spindle/executor/task";

const MOST_STEPS = 500;

export interface Picture {
  readonly width: number;
  readonly height: number;
}

/** Some rows of a picture. */
export interface Rows extends Picture {
  readonly from: number;
  readonly to: number;
}

/** Colours rows of the Mandelbrot set, with four bytes for each pixel. Those in the middle take far longer. */
function paint(pixels: Uint8ClampedArray, { width, height, from, to }: Rows): void {
  for (let row = from, at = 0; row < to; row++) {
    for (let column = 0; column < width; column++, at += 4) {
      const a = (column - 0.7 * width) * 2.4 / height, b = (row - 0.5 * height) * 2.4 / height;
      let steps = 0;
      for (let x = 0, y = 0; steps < MOST_STEPS && x * x + y * y < 4; steps++) {
        const next = x * x - y * y + a;
        y = 2 * x * y + b;
        x = next;
      }
      const light = steps === MOST_STEPS ? 0 : Math.sqrt(steps / 60);
      pixels[at] = 255 * light * light;
      pixels[at + 1] = 200 * light;
      pixels[at + 2] = light === 0 ? 0 : 90 + 100 * light;
      pixels[at + 3] = 255;
    }
  }
}

export const tasks = defineTasks(import.meta, {
  /** Gives the pixels of its rows. It needs no shared memory, so it works on any page. */
  paint(rows: Rows): Uint8ClampedArray<ArrayBuffer> {
    const pixels = new Uint8ClampedArray(4 * rows.width * (rows.to - rows.from));
    paint(pixels, rows);
    return transfer(pixels, [pixels.buffer]);
  },
  /** Paints its rows of a picture in shared memory. */
  paintShared: ({ pixels, ...rows }: Rows & { pixels: Uint8ClampedArray }) =>
    paint(pixels.subarray(4 * rows.width * rows.from), rows),
});
