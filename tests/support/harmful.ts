// Tasks that only a process can run without harm, or that ask about theirs.
import { fork, spawn, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import process from "node:process";
import { defineTasks, transfer } from "@spindle/executor/task";
import { Board } from "./board.ts";

const leaked: Array<Uint8Array> = [];

export const harmful = defineTasks(import.meta, {
  pid: () => process.pid,
  close: () => close(),
  /** Keeps that many megabytes for good. */
  leak: (megabytes: number) => (leaked.push(new Uint8Array(megabytes * 2 ** 20).fill(1)), process.pid),
  print({ out, error }: { out: string; error: string }) {
    process.stdout.write(out);
    process.stderr.write(error);
  },
  fillHeap() {
    for (const kept = [];;) kept.push({ list: Array(100).fill(kept.length) });
  },
  fillBuffers() {
    for (const kept = [];;) kept.push(new Uint8Array(2 ** 20).fill(1));
  },
  /** Makes ten times the limit in garbage. */
  litter(megabytes: number) {
    let kept: Array<unknown> = [];
    for (let i = 0; i < 10 * megabytes; i++) kept = [new Uint8Array(2 ** 19).fill(1), Array(2 ** 16).fill(i + 0.5)];
    return kept.length;
  },
  /** Makes and drops buffers, with one in use at a time. */
  churn({ megabytes, times }: { megabytes: number; times: number }) {
    let kept = new Uint8Array();
    for (let i = 0; i < times; i++) kept = new Uint8Array(megabytes * 2 ** 20).fill(1);
    return kept.length;
  },
  /** Gives the number of a process that it leaves running. */
  startTool(detached: boolean) {
    const tool = spawn("sleep", ["60"], { stdio: "ignore", detached });
    tool.unref();
    return tool.pid!;
  },
  /** Many a library does this as it loads. */
  exitOn: (signal: string) => void process.once(signal, () => process.exit(9)),
  /** Gives what the forked module prints. */
  async fork(path: string) {
    let printed = "";
    const { stdout } = fork(path, { execArgv: [...process.execArgv], stdio: ["ignore", "pipe", "inherit", "ipc"] });
    for await (const chunk of stdout!) printed += chunk;
    return printed.trim();
  },
  globals: (names: Array<string>) => names.filter((name) => name in globalThis),
  die(how: "abort" | "SIGBUS" | number) {
    console.error("first words\n" + ".".repeat(3000) + "\nlast words");
    if (how === "abort") process.abort();
    if (typeof how === "number") process.exit(how);
    for (;;) process.kill(process.pid, how);
  },
  /** The loops that a thread cannot leave. */
  loop({ id, how }: { id: number; how: "arrays" | "failing" | "native" }, context) {
    Board.of(context).enter(id);
    for (let kept;;) {
      if (how === "arrays") kept = new Array(100_000 + (kept?.length ?? 0) % 2);
      else if (how === "native") spawnSync("sleep", ["3"]);
      else {
        try {
          readFileSync(new URL("./missing", import.meta.url));
        } catch { /* It is not there yet. */ }
      }
    }
  },
  spinAndSay() {
    console.log(`spinning ${process.pid}`);
    for (;;);
  },
  /** Records its run, and then `n` says what it does. */
  step({ n, dies, blocks }: { n: number; dies?: number; blocks?: number }, context) {
    if (n === dies) process.kill(process.pid, "SIGKILL");
    if (n === blocks) Board.of(context).enter(0), Board.of(context).block(0);
    return n;
  },
  chatter(lines: number) {
    for (let i = 0; i < lines; i++) console.log("\0\x01 not a frame");
    return lines;
  },
  surroundings: () => ({ cwd: process.cwd(), colour: process.env.COLOUR, hasPath: process.env.PATH !== undefined }),
  chdir: (path: string) => process.chdir(path),
  permissions: (descriptors: Array<Deno.PermissionDescriptor>) =>
    descriptors.map((it) => Deno.permissions.querySync(it).state === "granted"),
  makeShared: () => ({ cell: new SharedArrayBuffer(4) }),
  throwShared() {
    throw Object.assign(new Error("Boom"), { cell: new SharedArrayBuffer(4), code: 7 });
  },
  reverse: (bytes: Uint8Array) => transfer(bytes.reverse(), [bytes.buffer]),
  async *flood(id: number, context) {
    for (;;) yield (Board.of(context).enter(id), new Uint8Array(2 ** 20));
  },
});
