/** The program that a child process runs: a thread's, fed from pipes. Importing it does nothing. */
import process from "node:process";
import { FrameReader, letterIn } from "../channel/messages/frames.ts";
import { PipeMailbox, PipeReporter, PipeWindow } from "../channel/messages/pipe_end.ts";
import { type ChildStart, type ForGuard, Pipe, SENT_AHEAD, type ToMain } from "../channel/messages/pipe_protocol.ts";
import { Kind, type Signal } from "../channel/protocol.ts";
import { newPage } from "../channel/memory/slot_words.ts";
import { ThreadEnd } from "../channel/thread_end.ts";
import { confineToProcess, nothing } from "../codec/encode.ts";
import { IS_BUNDLED, launch, moduleFor } from "../platform/threads/entry.ts";
import { writeAll } from "../platform/threads/output.ts";
import { killSelf, openPipe } from "../platform/process/pipes.ts";
import { OURS, spawnStoppable } from "../platform/threads/spawn.ts";
import { GUARD_URL, type GuardStart } from "./guard.ts";
import { prepareThread } from "./main.ts";
import type { ImportEffects } from "./runner.ts";
import type { Signals } from "./thread_main.ts";

/** Where a child finds this module. */
export const CHILD_URL: string = import.meta.url;

/** A child's start. */
export interface ChildSettings extends ChildStart {
  /** Where the runtime's flags were read, if that is not the working folder. */
  readonly flagsFolder?: string;
}

/** Serves a pool until told to leave, or until the host has gone. */
export function main(importEffects?: ImportEffects): void {
  confineToProcess();
  if (!("Deno" in globalThis)) delete process.env[OURS]; // A program that a task starts is its own host.
  // Deno's own lets the task end first, and the next would get the blame.
  if ("close" in globalThis) globalThis.close = () => process.exit();
  const inbox = new MessageChannel(), guard = new MessageChannel(), slots = newPage(), frames = new FrameReader();
  const tellGuard = (memory: ForGuard): void => guard.port1.postMessage(memory);
  const reports = new PipeReporter((bytes) => writeAll(Pipe.Reports, bytes) || killSelf(), tellGuard);
  const mailbox = new PipeMailbox(() => reports.send(0, { kind: Kind.Leaving, payload: nothing() }));
  const window = new PipeWindow(), end = new ThreadEnd({ mailbox, reports, slots, window, port: inbox.port2 });
  // A signal is acted on at once, so that forgetting a shared input cannot overtake its being sent again.
  const signals: Signals = { onmessage: null, close() {} };
  const signal = (data: Signal): void => signals.onmessage!({ data });

  const begin = (start: ChildSettings): void => {
    const serve = prepareThread(start, end, signals, importEffects);
    const data: GuardStart = { port: guard.port2, limit: start.memoryLimit, argv: start.argv };
    tellGuard({ page: slots });
    tellGuard({ taken: window.taken });
    // Under Node each thread loads what the flags name again, from the working folder.
    const { flagsFolder } = start, cwd = flagsFolder && process.cwd();
    if (flagsFolder) process.chdir(flagsFolder);
    guard.port1.onmessage = ({ data }) => {
      if (data !== "ready") return signal(data);
      if (cwd) process.chdir(cwd);
      serve();
    };
    const url = moduleFor("guard", GUARD_URL, IS_BUNDLED ? launch?.entry : undefined);
    spawnStoppable({ name: "guard", url, data, transfer: [guard.port2], onError: fail });
  };
  const requests = openPipe(Pipe.Requests).on("close", killSelf);
  requests.on("data", (chunk: Uint8Array) =>
    frames.read(chunk, (frame) => {
      const letter = letterIn(frame) as ToMain | undefined;
      if (frame.kind === SENT_AHEAD) window.add(frame);
      else if (letter === undefined) mailbox.post(frame);
      else if ("signal" in letter) signal(letter.signal);
      else if ("forInbox" in letter) inbox.port1.postMessage(letter.forInbox);
      else if ("limit" in letter) mailbox.setLimit(letter.limit);
      else begin(letter.start);
    }));
}

/** A child with no guard could outlive its host. */
function fail(error: unknown): void {
  process.emit("uncaughtException", error as Error);
}
