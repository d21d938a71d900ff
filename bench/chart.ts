/** Draws docs/speed.svg from the last run of `deno task bench all`. */
import type { Result } from "./comparison.ts";
import { figure } from "./probe.ts";

const WIDTH = 760, LEFT = 330, ROW_HEIGHT = 20, TOP = 44;
/** The scale is logarithmic: pixels for each doubling, and where a ratio of one lies. */
const DOUBLING = 44, EVEN = LEFT + 2 * DOUBLING;

const source = new URL("./last_run.json", import.meta.url);
const results: Array<Result> = await Deno.readTextFile(source).then(JSON.parse, () => {
  console.error("Cannot draw the chart as there are no figures: run `deno task bench throughput promises real` first");
  Deno.exit(1);
});

function row({ label, rates: { Spindle: own, ...peers } }: Result, index: number): string {
  const ratio = own / Math.max(...Object.values(peers)), y = TOP + index * ROW_HEIGHT;
  const end = Math.round(EVEN + DOUBLING * Math.log2(ratio)),
    [left, right] = [Math.min(EVEN, end), Math.max(EVEN, end)];
  return `<text x="${LEFT}" y="${y + 12}" text-anchor="end">${label.replaceAll("`", "")}</text>` +
    `<rect x="${left}" y="${y}" width="${right - left}" height="16" fill="${ratio < 1 ? "#9ca3af" : "#2563eb"}"/>` +
    `<text x="${right + 6}" y="${y + 12}">${figure(ratio)}×</text>`;
}

const bottom = TOP + results.length * ROW_HEIGHT, height = bottom + 10;
await Deno.writeTextFile(
  new URL("../docs/speed.svg", import.meta.url),
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" font-family="sans-serif" font-size="13" fill="#111827">
<rect width="${WIDTH}" height="${height}" fill="#ffffff"/>
<text x="16" y="26" font-size="15">Spindle's speed over the fastest peer's, on two threads. The scale is logarithmic.</text>
${results.map(row).join("\n")}
<path d="M${EVEN} ${TOP - 4}V${bottom}" stroke="#111827"/>
</svg>
`,
);
