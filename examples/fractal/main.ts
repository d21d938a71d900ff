/** Renders a picture on all cores: deno run --allow-read --allow-write=fractal.png examples/fractal/main.ts fractal.png */
import { writeFileSync } from "node:fs";
import process from "node:process";
import { createPool } from "@spindle/executor/promises";
import { sharedArray } from "@spindle/executor/task";
import { pngOf } from "./png.ts";
import { tasks } from "./tasks.ts";

const picture = { width: 1200, height: 800 }, file = process.argv[2] ?? "fractal.png";
const pixels = sharedArray(Uint8ClampedArray, 4 * picture.width * picture.height);

await using pool = createPool();
await pool.forRange(picture.height, (from, to) => tasks.paintShared({ ...picture, pixels, from, to }));
writeFileSync(file, pngOf(pixels, picture));
console.log(`Wrote ${file}`);
