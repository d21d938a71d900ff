/** Draws docs/speed.svg from the last run of `deno task bench`. */
import type { Result } from "./comparison.ts";
import { figure } from "./probe.ts";

const SHOWN = ["number", "object", "short", "fibers", "single"];
const WIDTH = 760, LEFT = 90, BAR_WIDTH = 520, BAR_HEIGHT = 16, GROUP_HEIGHT = 104, TOP = 44;

const source = new URL("./last_run.json", import.meta.url);
const results: Array<Result> = await Deno.readTextFile(source).then(JSON.parse, () => {
  console.error("Cannot draw the chart as there are no figures: run `deno task bench` first");
  Deno.exit(1);
});

function group({ label, rates }: Result, index: number): string {
  const top = TOP + index * GROUP_HEIGHT, best = Math.max(...Object.values(rates));
  const { Spindle: own, ...peers } = rates, lead = own / Math.max(...Object.values(peers));
  const bars = Object.entries(rates).map(([name, rate], i) => {
    const y = top + 20 + i * (BAR_HEIGHT + 2), width = Math.round(BAR_WIDTH * rate / best), isOwn = name === "Spindle";
    return `<text x="${LEFT - 8}" y="${y + 12}" text-anchor="end">${name}</text>` +
      `<rect x="${LEFT}" y="${y}" width="${width}" height="${BAR_HEIGHT}" fill="${isOwn ? "#2563eb" : "#9ca3af"}"/>` +
      `<text x="${LEFT + width + 6}" y="${y + 12}">${figure(rate)}${isOwn ? ` (${figure(lead)}×)` : ""}</text>`;
  });
  return [`<text x="${LEFT}" y="${top + 12}" font-weight="bold">${label.replaceAll("`", "")}</text>`, ...bars].join(
    "\n",
  );
}

const groups = results.filter(({ key }) => SHOWN.includes(key)).map(group), height = TOP + groups.length * GROUP_HEIGHT;
await Deno.writeTextFile(
  new URL("../docs/speed.svg", import.meta.url),
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" font-family="sans-serif" font-size="13" fill="#111827">
<rect width="${WIDTH}" height="${height}" fill="#ffffff"/>
<text x="${LEFT}" y="26" font-size="15">Tasks per second on two threads. Each group has its own scale.</text>
${groups.join("\n")}
</svg>
`,
);
