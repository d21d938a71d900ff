/** Callbacks, actors and loops, beside comlink and Java's parallel streams. */
import { aim, figure, type Figures, printTable, probe } from "./probe.ts";

/** It takes one thread some tens of milliseconds. */
const LOOP_LENGTH = 40_000;

/** Absent where there is no Java. */
async function javasGains(): Promise<Figures | undefined> {
  const args = [`${import.meta.dirname}/probes/Loops.java`, String(LOOP_LENGTH)];
  const run = async (): Promise<string> =>
    new TextDecoder().decode((await new Deno.Command("java", { args }).output()).stdout);
  return (await probe({ java: [""] }, run).catch(() => undefined))?.java;
}

export async function measureResidents(): Promise<void> {
  const { comlink, calls, trees, loops, memory } = await probe({
    comlink: ["residents", "comlink"],
    calls: ["residents", "calls"],
    trees: ["residents", "trees"],
    loops: ["residents", "loops", LOOP_LENGTH],
    memory: ["residents", "memory"],
  });
  const beside = (label: string, ours: number, theirs: number, target: number): Array<string> => [
    label,
    figure(ours),
    figure(theirs),
    `${figure(ours / theirs)}×`,
    aim(`${target}×`, ours / theirs >= target),
  ];
  printTable("Callbacks and actors.", [
    ["Calls per second", "Spindle", "comlink", "Ratio", "Target"],
    beside("A callback, one at a time", calls.askOne, comlink.askOne, 2),
    beside("A callback, 256 in flight", calls.askMany, comlink.askMany, 15),
    beside("An async callback, one at a time", calls.asyncOne, comlink.askOne, 2),
    beside("An async callback, 256 in flight", calls.asyncMany, comlink.askMany, 15),
    beside("An actor's method, one at a time", calls.callOne, comlink.callOne, 2),
    beside("An actor's method, 256 in flight", calls.callMany, comlink.callMany, 15),
  ]);
  const java = await javasGains(), share = calls.callMany / calls.affinity;
  const gain = (shape: string): Array<string> => [
    `\`reduceRange\` on ${figure(loops.millis)} ms of ${shape} work, against one thread`,
    `${figure(loops[shape])}×${java ? `; Java, ${figure(java[shape])}×` : ""}`,
    aim("1.85×, and Java's", loops[shape] >= Math.max(1.85, java?.[shape] ?? 0)),
  ];
  printTable("Actors and loops.", [
    ["Measure", "Spindle", "Target"],
    ["An actor's calls, against `run` with `affinity`", `${figure(100 * share)}%`, aim("80%", share >= 0.8)],
    [
      "Progress calls that are not awaited",
      `${figure(calls.progress)} a second`,
      aim("500,000", calls.progress >= 5e5),
    ],
    ["Ten questions of each parsed file, against no pool", `${figure(trees.gain)}×`, aim("1.5×", trees.gain >= 1.5)],
    ["Memory for each of 100,000 actors", `${figure(memory.open)} bytes; once closed, ${figure(memory.closed)}`, ""],
    gain("even"),
    gain("uneven"),
    ["A loop over 1,000 numbers", `${figure(loops.small)} ms`, aim("0.3 ms", loops.small <= 0.3)],
  ]);
}
