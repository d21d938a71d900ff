/** The program that a child process runs: a thread's, fed from pipes. Importing it does nothing. */
import { FrameReader, FrameWriter, letterIn, Pipe } from "../channel/messages/frames.ts";
import type { Frame, ToMain } from "../channel/messages/letters.ts";
import { MessageEnd } from "../channel/messages/message_end.ts";
import type { Signal, ThreadSettings } from "../channel/protocol.ts";
import { confineToProcess, recycle } from "../codec/encode.ts";
import { IS_BUNDLED } from "../home.ts";
import { process } from "../platform/process.ts";
import { moduleFor } from "../platform/threads/entry.ts";
import { launch } from "../platform/threads/launch.ts";
import { writeAll } from "../platform/threads/output.ts";
import { killSelf, openPipe } from "../platform/process/pipes.ts";
import { OURS, spawnStoppable } from "../platform/threads/spawn.ts";
import { listen, receive } from "../platform/threads/thread_port.ts";
import type { GuardStart } from "./guard.ts";
import { prepareThread } from "./main.ts";
import type { ImportEffects } from "./runner.ts";
import type { ThreadMain } from "./thread_main.ts";

/** A child's start. */
export interface ChildStart extends ThreadSettings {
  /** Both in bytes, beyond what the process has once it has started. */
  readonly memoryLimit: number;
  readonly recycleAbove: number;
  /** Where the runtime's flags were read, if that is not the working folder. */
  readonly flagsFolder?: string;
}

/** Serves a pool until told to leave, or until the host has gone. */
export function main(importEffects?: ImportEffects): void {
  confineToProcess();
  if (!("Deno" in globalThis)) delete process.env[OURS]; // A program that a task starts is its own host.
  // Deno's own lets the task end first, and the next would get the blame.
  if ("close" in globalThis) globalThis.close = () => process.exit();
  const guard = new MessageChannel(),
    replies = new MessageChannel(),
    requests = new FrameReader(),
    frames = new FrameWriter();
  // Each report is in the pipe before the child goes on, so none dies with it, and a slow host holds it back.
  const report = (frame: Frame): void => {
    const bytes = frames.frame(frame);
    if (!writeAll(Pipe.Reports, bytes)) killSelf();
    frames.giveBack(bytes);
    recycle(frame.payload);
  };
  let thread: ThreadMain;
  const end = new MessageEnd(
    report,
    (memory) => guard.port1.postMessage(memory),
    (signal) => thread.hear(signal),
    () => receive(replies.port1),
  );

  const begin = (start: ChildStart): void => {
    let most = Infinity;
    const isSpent = (): boolean => most < Infinity && process.memoryUsage.rss() > most;
    thread = prepareThread(start, { end: end.end, isSpent }, importEffects);
    const data: GuardStart = { port: guard.port2, replies: replies.port2, limit: start.memoryLimit, argv: start.argv };
    // Under Node each thread loads what the flags name again, from the working folder.
    const { flagsFolder } = start, cwd = flagsFolder && process.cwd();
    if (flagsFolder) process.chdir(flagsFolder);
    listen<Signal | "ready">(guard.port1, (data) => {
      if (data !== "ready") return thread.hear(data);
      if (cwd) process.chdir(cwd);
      most = process.memoryUsage.rss() + start.recycleAbove;
      thread.start();
    });
    const url = moduleFor("guard", IS_BUNDLED ? launch?.entry : undefined);
    spawnStoppable({ name: "guard", url, data, transfer: [guard.port2, replies.port2], onError: fail });
  };
  openPipe(Pipe.Requests, (chunk) =>
    requests.read(chunk, (frame) => {
      const letter = letterIn(frame) as ToMain | { start: ChildStart } | undefined;
      if (letter === undefined) end.post(frame);
      else if ("start" in letter) begin(letter.start);
      else end.hear(letter);
    }));
}

/** A child with no guard could outlive its host. */
function fail(error: unknown): void {
  process.emit("uncaughtException", error as Error);
}
