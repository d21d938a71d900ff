/**
 * The thread beside a child process's main one. It runs the child's `Guard`, and ends the child when it has too much
 * memory or no host, whatever its task is doing. Importing it does nothing.
 */
import type { Socket } from "node:net";
import { FrameReader, FrameWriter, letterIn, Pipe } from "../channel/messages/frames.ts";
import { Guard } from "../channel/messages/guard.ts";
import type { ForGuard, ToGuard } from "../channel/messages/letters.ts";
import { builtIn, process } from "../platform/process.ts";
import { killSelf, openPipe } from "../platform/process/pipes.ts";
import { stackOfMainThread } from "../platform/threads/inspecting.ts";
import { receive } from "../platform/threads/thread_port.ts";

/** How often it looks at the memory, if that has a limit. */
const LOOK_MILLIS = 10;

export interface GuardStart {
  /** Brings shared memory from the main thread, and takes signals to it. */
  readonly port: MessagePort;
  /** Takes answers to the main thread, which can read them while it computes. */
  readonly replies: MessagePort;
  /** The bytes that the process may take beyond what it has now. */
  readonly limit: number;
  /** For the top level of an entry. */
  readonly argv: ReadonlyArray<string>;
}

export function main({ port, replies, limit }: GuardStart): void {
  const orders = new FrameReader(), frames = new FrameWriter();
  const guard = new Guard(
    (news) => pipe.write(frames.letter(news)),
    (signal) => port.postMessage(signal),
    (it) => replies.postMessage(it),
  );
  const pipe: Socket = openPipe(Pipe.Guard, (chunk) => {
    // The host has heard of a slot or a subtask only after its memory was posted here.
    for (let memory; (memory = receive(port) as ForGuard | undefined);) guard.add(memory);
    orders.read(chunk, (frame) => {
      const order = letterIn(frame) as ToGuard | { readStack: true };
      if ("readStack" in order) stackOfMainThread().then((stack) => pipe.write(frames.letter({ stack })));
      else guard.obey(order);
    });
  });
  const most = process.memoryUsage.rss() + limit;
  const endForMemory = (): boolean => pipe.write(frames.letter({ isOverLimit: true }), killSelf);
  const { setInterval } = builtIn("node:timers");
  if (limit < Infinity) setInterval(() => process.memoryUsage.rss() > most && endForMemory(), LOOK_MILLIS);
  port.postMessage("ready");
}
