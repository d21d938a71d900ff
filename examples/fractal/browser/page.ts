/// <reference lib="dom" />
/** Draws the picture in a browser, on all cores: deno task fractal */
import { createPool, ThreadFactory } from "@spindle/executor/promises";
import { tasks } from "../tasks.ts";

const BAND_ROWS = 8;

const [drawButton, cancelButton] = document.querySelectorAll("button");
const progress = document.querySelector("progress")!, status = document.querySelector("output")!;
const canvas = document.querySelector("canvas")!, context = canvas.getContext("2d")!, { width, height } = canvas;

const pool = createPool({
  factory: ThreadFactory.browser({
    worker: () => new Worker(new URL("./thread.js", import.meta.url), { type: "module" }),
  }),
});

async function draw(signal: AbortSignal): Promise<void> {
  const starts = Array.from({ length: height / BAND_ROWS }, (_, band) => band * BAND_ROWS), began = performance.now();
  const bands = pool.map(starts, (from) => tasks.paint({ width, height, from, to: from + BAND_ROWS }), { signal });
  let top = 0;
  for await (const pixels of bands) {
    context.putImageData(new ImageData(pixels, width), 0, top);
    progress.value = (top += BAND_ROWS) / height;
  }
  status.value = `Drawn in ${Math.round(performance.now() - began)} ms on ${pool.stats().poolSize} threads`;
}

drawButton.onclick = async (): Promise<void> => {
  const cancellation = new AbortController();
  cancelButton.onclick = (): void => cancellation.abort();
  [drawButton.disabled, cancelButton.disabled, progress.value, status.value] = [true, false, 0, "Drawing"];
  context.clearRect(0, 0, width, height);
  await draw(cancellation.signal).catch((error) =>
    status.value = cancellation.signal.aborted ? "Cancelled" : `${error}`
  );
  [drawButton.disabled, cancelButton.disabled] = [false, true];
};
drawButton.click();
