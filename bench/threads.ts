/** Threads that hold several tasks, and tasks that split themselves. */
import { aim, figure, printTable, probe } from "./probe.ts";

export async function measureAwaiting(roundsPerMicro: number): Promise<void> {
  const { spindle, piscina, spindleMixed, piscinaMixed } = await probe({
    spindle: ["awaiting", "spindle", roundsPerMicro, Infinity],
    piscina: ["awaiting", "piscina", roundsPerMicro, Infinity],
    spindleMixed: ["awaiting", "spindle", roundsPerMicro, 50],
    piscinaMixed: ["awaiting", "piscina", roundsPerMicro, 50],
  });
  const target = (isMet: boolean): string => aim("piscina's", isMet);
  printTable("Tasks that await.", [
    ["256 tasks in flight that each await 5 ms", "Spindle", "piscina", "Target"],
    ["Tasks per second", figure(spindle.rate), figure(piscina.rate), target(spindle.rate >= piscina.rate)],
    [
      "With one in 50 then computing for 20 ms: p99 of the others",
      `${figure(spindleMixed.p99)} ms`,
      `${figure(piscinaMixed.p99)} ms`,
      target(spindleMixed.p99 <= piscinaMixed.p99),
    ],
  ]);
}

export async function measureSubtasks(roundsPerMicro: number): Promise<void> {
  const { trees } = await probe({ trees: ["subtasks", roundsPerMicro] });
  const row = (key: string, label: string): Array<string> => [
    label,
    `${figure(100 * trees[key])}% of a perfect split`,
    aim("90%", trees[key] >= 0.9),
  ];
  printTable("Subtasks.", [
    ["Work", "Spindle", "Target"],
    row("fib", "Recursive Fibonacci, with leaves of about 50 µs"),
    row("sort", "A merge sort of 10 million doubles"),
    row("lopsided", "A tree that splits 1 to 19, with leaves of 50 µs"),
    row("flat", "12,000 subtasks of 50 µs from one parent"),
    ["One subtask that is not stolen", `${figure(trees.nanos)} ns`, aim("2,000 ns", trees.nanos <= 2000)],
  ]);
}
