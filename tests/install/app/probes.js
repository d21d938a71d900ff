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
  reads: (paths) => paths.map((path) => process.permission?.has("fs.read", path)),
});
