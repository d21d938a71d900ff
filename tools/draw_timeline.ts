/** deno task timeline. Draws the demo's timeline.json as docs/timeline.svg, much as Perfetto shows it. */

interface TraceEvent {
  readonly name: string;
  readonly ph: "M" | "X" | "C";
  readonly tid: number;
  readonly ts: number;
  readonly dur: number;
  readonly args: { readonly name: string; readonly tasks: number };
}

const LEFT = 130, WIDTH = 740, ROW = 34, QUEUE_HEIGHT = 60, TOP = 10;

const events: Array<TraceEvent> = JSON.parse(Deno.readTextFileSync("timeline.json")).traceEvents;
const tracks = events.filter(({ name }) => name === "thread_name");
const slices = events.filter(({ ph }) => ph === "X");
const end = Math.max(...slices.map(({ ts, dur }) => ts + dur)),
  sizes = events.filter(({ ph, ts }) => ph === "C" && ts < end);
const most = Math.max(1, ...sizes.map(({ args }) => args.tasks)), floor = TOP + ROW * tracks.length + QUEUE_HEIGHT;

const xOf = (micros: number): string => (LEFT + WIDTH * micros / end).toFixed(1);
const text = (x: number | string, y: number, words: string, anchor = "start"): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;

const rows = tracks.flatMap(({ tid, args }, row) => [
  text(8, TOP + ROW * row + 17, args.name),
  ...slices.filter((slice) => slice.tid === tid).map(({ ts, dur }, i) =>
    `<rect x="${xOf(ts)}" y="${TOP + ROW * row}" width="${(WIDTH * dur / end).toFixed(1)}" height="24" fill="${
      i % 2 ? "#4c78a8" : "#9ecae9"
    }"/>`
  ),
]);
const steps = sizes.map(({ ts, args }) => `H${xOf(ts)}V${(floor - QUEUE_HEIGHT * args.tasks / most).toFixed(1)}`).join(
  "",
);
const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) =>
  text(xOf(share * end), floor + 18, `${Math.round(share * end / 1000)} ms`, "middle")
);
Deno.writeTextFileSync(
  "docs/timeline.svg",
  [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 ${floor + 28}" font-family="sans-serif" font-size="13">`,
    `<rect width="100%" height="100%" fill="white"/>`,
    ...rows,
    text(8, floor - QUEUE_HEIGHT / 2, `queue, up to ${most}`),
    `<path d="M${LEFT} ${floor}${steps}H${xOf(end)}V${floor}Z" fill="#f2b880"/>`,
    ...ticks,
    "</svg>\n",
  ].join("\n"),
);
