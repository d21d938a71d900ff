import { execFileSync } from "node:child_process";
import { basename } from "node:path";
import process from "node:process";
import { defineTasks } from "@spindle/executor/task";

export const probes = defineTasks(import.meta, {
  tool: () => void execFileSync("sh", ["-c", "echo tool $$; exec sleep 60"], { stdio: "inherit" }),
  flood() {
    for (;;) console.error("x".repeat(10_000));
  },
  terminal: () =>
    [process.stdout, process.stderr].map((stream) => [stream.isTTY ?? false, stream.columns, typeof stream.cursorTo]),
  surroundings: () => [basename(process.cwd()), process.env.COLOUR, globalThis.preloaded],
  fillHeap() {
    for (const kept = [];;) kept.push(Array.from({ length: 10_000 }, () => ({})));
  },
  /** Ends while a promise that it made from a subtask is pending, and so leaves a cancellation unhandled. */
  leavesSubtask: (_, { subtask }) => void subtask(probes.terminal()).then(String),
  reads: (paths) => paths.map((path) => process.permission?.has("fs.read", path)),
});
