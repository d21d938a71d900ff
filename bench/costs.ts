/** What a pool costs besides its throughput, and what the scheduler costs. */
import { FEATURES } from "./features.ts";
import { aim, figure, printTable, probe } from "./probe.ts";

export async function measurePool(roundsPerMicro: number): Promise<void> {
  const threads = (count: number) => ["throughput", "spindle", count, 1, roundsPerMicro, "object", "short"];
  const { manners, two, eight, small, large, metrics, shared } = await probe({
    manners: ["manners"],
    two: threads(2),
    eight: threads(8),
    small: ["backlog", 100_000],
    large: ["backlog", 1_000_000],
    metrics: ["metrics"],
    shared: ["shared"],
  });
  const crowded = (key: string, what: string): Array<string> => {
    const share = 100 * eight[key] / two[key];
    return [`8 threads against 2, ${what}`, `${figure(share)}%`, aim("70% or more", share >= 70)];
  };
  const againstSmallObjects = (key: string, what: string): Array<string> => [
    `\`map\` of small objects with ${what}, against without`,
    `${figure(100 * shared[key])}%`,
    aim("80% or more", shared[key] >= 0.8),
  ];
  printTable("Costs of a pool.", [
    ["Measure", "Spindle", "Target"],
    ["CPU of an idle pool", `${manners.idle.toFixed(2)}% of a core`, aim("under 1%", manners.idle < 1)],
    [
      "CPU at 100 tasks a second",
      `${figure(manners.trickle)}% of a core; the timer alone, ${figure(manners.timerAlone)}%`,
      aim("under 3%", manners.trickle < 3),
    ],
    [
      "Lateness of a 1 ms timer in a flood, p99",
      `${figure(manners.timerLateness)} ms`,
      aim("5 ms", manners.timerLateness <= 5),
    ],
    crowded("object", "small objects"),
    crowded("short", "15 µs tasks"),
    [
      "Time per task with 100,000 and 1,000,000 queued",
      `${figure(small.nanos)} ns and ${figure(large.nanos)} ns`,
      aim("the same, within a quarter", large.nanos <= 1.25 * small.nanos),
    ],
    ["Memory per queued small object", `${figure(large.bytes)} bytes`, aim("under 400", large.bytes < 400)],
    [
      "`map` of numbers with metrics, against without",
      `${figure(100 * metrics.ratio)}%`,
      aim("90% or more", metrics.ratio >= 0.9),
    ],
    againstSmallObjects("view", "a view of a shared buffer"),
    againstSmallObjects("share", "a `share` of 50 MB"),
  ]);
}

export async function measureFeatures(keys: ReadonlyArray<string>): Promise<void> {
  const figures = await probe(Object.fromEntries(keys.map((key) => [key, ["feature", key]])));
  printTable("Options and kinds of handler, with numbers. The share is of a plain `map` in the same process.", [
    ["Call", "Per second", "Share", "Target"],
    ...keys.map((key) => {
      const { label, target } = FEATURES[key], { rate, share } = figures[key];
      return [label, figure(rate), `${figure(100 * share)}%`, aim(`${100 * target}%`, share >= target)];
    }),
  ]);
}

export async function measureScheduler(): Promise<void> {
  const ways = { spindle: "Spindle", setTimeout: "`setTimeout`", fibers: "A fiber per `Effect.sleep`" };
  const sized = (count: number) =>
    probe({
      spindle: ["timers", "spindle", count],
      setTimeout: ["timers", "setTimeout", count],
      fibers: ["timers", "fibers", count],
    });
  const small = await sized(100_000),
    large = await sized(1_000_000),
    { lateness } = await probe({ lateness: ["lateness"] });
  printTable("Scheduling, then cancelling.", [
    ["Per entry", "Of 100,000", "Of 1,000,000", "Memory"],
    ...(Object.keys(ways) as Array<keyof typeof ways>).map((way) => [
      ways[way],
      `${figure(small[way].nanos)} ns`,
      `${figure(large[way].nanos)} ns`,
      `${figure(large[way].bytes)} bytes`,
    ]),
  ]);
  const growth = large.spindle.nanos / small.spindle.nanos;
  const lead = Math.min(small.fibers.nanos / small.spindle.nanos, large.fibers.nanos / large.spindle.nanos);
  printTable("The scheduler against its targets.", [
    ["Measure", "Spindle", "Target"],
    ["Cost per entry at ten times the size", `${figure(growth)}×`, aim("2× or less", growth <= 2)],
    ["Speed against fibers, at the worse size", `${figure(lead)}×`, aim("2× or more", lead >= 2)],
    ["Memory per entry", `${figure(large.spindle.bytes)} bytes`, aim("under 400", large.spindle.bytes < 400)],
    [
      "From due time to start in a thread, p99",
      `${figure(lateness.spindle)} ms`,
      aim(`within 2 ms of \`setTimeout\`'s ${figure(lateness.bare)} ms`, lateness.spindle <= lateness.bare + 2),
    ],
  ]);
}
