/** The program that each thread runs. Importing it does nothing; a thread calls {@linkcode main}. */
import { memoryEnd } from "../channel/memory/memory_end.ts";
import type { Connection, Signal, ThreadSettings } from "../channel/protocol.ts";
import { watchUses } from "../codec/built_in.ts";
import { Payload } from "../codec/payload.ts";
import { countIdsFrom } from "../codec/shared_input.ts";
import { ownUrl } from "../home.ts";
import { process } from "../platform/process.ts";
import { writeOutputDirectly } from "../platform/threads/output.ts";
import { checkBeforeNativeCalls, holdWebLock } from "../platform/threads/stoppable.ts";
import { listen } from "../platform/threads/thread_port.ts";
import { deferToHost } from "../platform/threads/thread_process.ts";
import { type ImportEffects, Runner } from "./runner.ts";
import { ThreadMain, type ThreadParts } from "./thread_main.ts";
import { importModule, markPoolThread } from "./top_level.ts";
import { isCancellation } from "./watched_promise.ts";

/** What a Worker is started with. */
export interface ThreadStart extends ThreadSettings {
  readonly connection: Connection;
  /** It closes when the thread ends. */
  readonly signals: MessagePort;
}

/** Starts serving a pool, and resolves then. An entry passes `importEffects`, since its bundle has its own copy. */
export async function main(start: ThreadStart, importEffects?: ImportEffects): Promise<void> {
  // A thread that obeyed an order to leave while it waited for the lock would never give its descriptors back.
  await holdWebLock();
  const { connection, signals } = start;
  const thread = prepareThread(start, { end: memoryEnd(connection), giveUp: () => signals.close() }, importEffects);
  // The listener also keeps this thread alive, which a pending `Atomics.waitAsync` does not.
  listen<Signal>(signals, (signal) => thread.hear(signal));
  thread.start();
}

/** Sets this thread up. It has yet to say that it is ready. */
export function prepareThread(
  start: ThreadSettings,
  parts: Pick<ThreadParts, "end" | "giveUp" | "isSpent">,
  // Deno would read all that a literal specifier leads to as each thread starts, which for Effect takes 5 ms.
  importEffects: ImportEffects = () => import(ownUrl("lib/runner/effect_runner")),
): ThreadMain {
  deferToHost(start.argv);
  writeOutputDirectly();
  countIdsFrom(start.firstId);
  markPoolThread();
  watchUses((needs) => parts.end.note({ needs }));
  const runner = new Runner(Payload.fromPort(start.threadData), importModule, importEffects);
  const thread = new ThreadMain(start, { ...parts, runner, exit: () => process.exit() });
  // Caught here, an error keeps its stack and stays off stderr.
  process.on("uncaughtException", (error) => thread.crash(error));
  process.on("unhandledRejection", (error) => isCancellation(error) || thread.crash(error));
  checkBeforeNativeCalls(() => thread.endIfCondemned());
  return thread;
}
