import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import { FrameReader, FrameWriter, letterIn, Pipe } from "../../channel/messages/frames.ts";
import type { Carrier, Frame, FromGuard, ToGuard, ToMain } from "../../channel/messages/letters.ts";
import { Buffer } from "../../platform/bytes.ts";
import { fork } from "../../platform/effect/fibers.ts";
import { builtIn, process } from "../../platform/process.ts";
import { HOSTS_SIGNALS } from "../../platform/process/child_command.ts";
import { killGroup } from "../../platform/process/pipes.ts";
import { CAN_READ_STACKS } from "../../platform/threads/inspecting.ts";
import { OURS } from "../../platform/threads/spawn.ts";
import { now } from "../../platform/time/clock.ts";
import { graceTimer, realTimer } from "../../platform/time/timers.ts";
import type { ChildStart } from "../../runner/child.ts";
import { ChildOutput, type Listener } from "./child_output.ts";
import { MessageThread, type Recipient } from "../message_thread.ts";
import type { Command } from "./process_plan.ts";
import { settingsFor, type Thread, type ThreadSpec } from "../thread.ts";

/** A dead child's pipes close at once, unless a process that it started has them too. Then silence must do. */
const SILENCE_MILLIS = 100;

/** A child that is suspended cannot say where it is. */
const STACK_MILLIS = 300;

/** A child reads twenty times as fast as this. */
const BYTES_PER_MILLI = 25_000;

/** A child process in the place of a thread. Throws what `spawn` throws. */
export function startProcess(command: Command, spec: ThreadSpec): Thread {
  return new MessageThread((recipient) => new Child(command, spec, recipient), spec.wake);
}

/** A child process, and the pipes to it. */
class Child implements Carrier {
  readonly batchBytes = 128 * 1024;
  readonly stack = CAN_READ_STACKS ? (): Promise<string> => this.#askForStack() : undefined;
  readonly #command: Command;
  readonly #recipient: Recipient;
  readonly #listener: Listener | undefined;
  readonly #frames = new FrameWriter();
  #child!: ChildProcess;
  #sockets!: Record<"stdout" | "stderr" | "reports" | "requests" | "guard", Socket>;
  #output!: ChildOutput;
  /** All that the child has been sent, until its first report. */
  #unheard: Array<Uint8Array> | undefined = [];
  #wasHeard = false;
  #isOverLimit = false;
  #readBy = 0;
  readonly #awaitStack = new Set<(stack: string) => void>();

  /** Throws what `spawn` throws. */
  constructor(command: Command, spec: ThreadSpec, recipient: Recipient) {
    this.#command = command;
    this.#recipient = recipient;
    this.#listener = listenerOf(command, spec);
    this.#spawn();
    const memoryLimit = command.memoryLimit * 2 ** 20, recycleAbove = command.recycleAbove * 2 ** 20;
    this.tell({ start: { ...settingsFor(spec), memoryLimit, recycleAbove, flagsFolder: command.flagsFolder } });
  }

  get mayBeReading(): boolean {
    return now() < this.#readBy;
  }

  get #isRunning(): boolean {
    return this.#child.pid !== undefined && this.#child.exitCode === null && this.#child.signalCode === null;
  }

  send(requests: ReadonlyArray<Frame>): void {
    const frames = requests.map((request) => this.#frames.frame(request));
    const { requests: pipe } = this.#sockets, isAlone = frames.length === 1;
    this.#write(isAlone ? frames[0] : Buffer.concat(frames));
    if (!isAlone || (pipe.writableLength === 0 && this.#unheard === undefined)) this.#frames.giveBack(frames.at(-1)!);
  }

  tell(letter: ToMain | { start: ChildStart }): void {
    this.#write(this.#frames.letter(letter));
  }

  tellGuard(letter: ToGuard | { readStack: true }): void {
    this.#sockets.guard.write(this.#frames.letter(letter));
  }

  setPaused(isPaused: boolean): void {
    this.#sockets.reports[isPaused ? "pause" : "resume"]();
  }

  stop(): void {
    this.#unheard = undefined;
    if (!this.#isRunning) return; // Its number may be another's by now.
    killGroup(this.#child.pid!);
    this.#child.kill("SIGKILL");
  }

  close(): void {
    for (const socket of Object.values(this.#sockets)) socket.destroy();
  }

  #askForStack(): Promise<string> {
    this.tellGuard({ readStack: true });
    return new Promise((resolve) => {
      const answer = (stack: string): void => (cancel(), this.#awaitStack.delete(answer), resolve(stack));
      const cancel = realTimer(STACK_MILLIS, () => answer(""));
      this.#awaitStack.add(answer);
    });
  }

  #write(bytes: Uint8Array): void {
    if (bytes.length > BYTES_PER_MILLI) this.#readBy = Math.max(this.#readBy, now()) + bytes.length / BYTES_PER_MILLI;
    this.#unheard?.push(bytes);
    this.#sockets.requests.write(bytes);
  }

  /** Throws what `spawn` throws. */
  #spawn(): void {
    const { args, cwd } = this.#command;
    const child = this.#child = builtIn("node:child_process").spawn(process.execPath, args, {
      stdio: ["ignore", this.#listener ? "pipe" : "inherit", "pipe", "pipe", "pipe", "pipe"],
      env: { ...process.env, ...!("Deno" in globalThis) && { [OURS]: "1" }, ...this.#command.env },
      cwd,
      detached: true, // It leads a process group, which is ended with it and which Ctrl-C in a terminal does not reach.
      windowsHide: true,
    });
    child.on("error", (cause) => child.pid ?? this.#recipient.markEnded({ message: notStarted(cause, cwd), cause }));
    if (child.pid !== undefined) child.on("exit", () => this.#exited()).unref();

    const pipes = (child.pid === undefined ? [] : child.stdio) as unknown as Array<Socket | null | undefined>;
    // A child that could not be started has no pipes, and its error is on the way.
    const [stdout, stderr, reports, requests, guard] = [1, 2, Pipe.Reports, Pipe.Requests, Pipe.Guard].map((fd) =>
      (pipes[fd] ?? new (builtIn("node:net").Socket)()).on("error", () => {})
    );
    this.#sockets = { stdout, stderr, reports, requests, guard };
    for (const socket of Object.values(this.#sockets)) socket.unref();
    this.#output = new ChildOutput(this.#listener, () => this.#isRunning);
    this.#output.read(stderr, "stderr");
    if (this.#listener) this.#output.read(stdout, "stdout");
    const reportFrames = new FrameReader(), guardFrames = new FrameReader();
    reports.on("data", (chunk: Uint8Array) => {
      this.#wasHeard = true;
      this.#unheard = undefined;
      this.#output.afterWriting(() => (now(), reportFrames.read(chunk, (frame) => this.#recipient.receive(frame))));
    });
    guard.on("data", (chunk: Uint8Array) => guardFrames.read(chunk, (frame) => this.#hear(frame)));
    requests.resume();
    for (const bytes of this.#unheard!) requests.write(bytes);
  }

  #hear(frame: Frame): void {
    const news = letterIn(frame) as FromGuard | { isOverLimit: true } | { stack: string };
    if ("isOverLimit" in news) this.#isOverLimit = true;
    else if ("stack" in news) this.#awaitStack.forEach((answer) => answer(news.stack));
    else this.#recipient.hear(news);
  }

  #exited(): void {
    killGroup(this.#child.pid!);
    if (this.#unheard === undefined || !HOSTS_SIGNALS.includes(this.#child.signalCode!)) return this.#awaitSilence();
    // The signal came before the child could ignore it. The pool has heard nothing, so another can take its place.
    this.close();
    try {
      this.#spawn();
    } catch (cause) {
      this.#recipient.markEnded({ message: String(cause), cause });
    }
  }

  #awaitSilence(): void {
    this.#wasHeard = false;
    this.#sockets.reports.resume();
    this.#sockets.stderr.resume();
    const end = (): void => this.#output.afterWriting(() => this.#markDead());
    const cancel = graceTimer(SILENCE_MILLIS, () => this.#wasHeard ? this.#awaitSilence() : end());
    this.#child.once("close", () => (cancel(), end()));
  }

  #markDead(): void {
    const { exitCode, signalCode: signal } = this.#child, stderr = this.#output.tail;
    const { memoryLimit } = this.#command;
    const isOverLimit = this.#isOverLimit ||
      (memoryLimit < Infinity && signal !== null && /out of memory/i.test(stderr));
    const how = signal === null ? `its process exited with code ${exitCode}` : `its process was ended by ${signal}`;
    const why = isOverLimit ? `, as it passed the memoryLimit of ${memoryLimit} MB` : "";
    const message = `${how}${why}${stderr && `. The last of its stderr:\n${stderr}`}`;
    this.#recipient.markEnded({
      message,
      cause: Object.assign(new Error(how + why), { exitCode, signal, stderr, isOverLimit }),
    });
  }
}

function listenerOf({ onOutput }: Command, { name, context }: ThreadSpec): Listener | undefined {
  const log = (error: unknown): void =>
    void fork(context, Effect.logError("The pool's onOutput failed", Cause.die(error)));
  return onOutput && ((text, stream) => {
    try {
      Promise.resolve(onOutput(text, { thread: name, stream })).catch(log);
    } catch (error) {
      log(error);
    }
  });
}

/** The runtime's own error names the program, even when it is the folder that is missing. */
function notStarted(error: Error, cwd: string | undefined): string {
  return cwd === undefined ? error.message : `${error.message}, with 'cwd' ${JSON.stringify(cwd)}`;
}
