import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import process from "node:process";
import { stripVTControlCharacters } from "node:util";
import * as Effect from "effect/Effect";
import { PipeHost } from "../channel/pipe_host.ts";
import { Pipe } from "../channel/pipe_protocol.ts";
import type { Report, Signal, SubtaskSource, ThreadSlot } from "../channel/protocol.ts";
import type { Mirrored } from "../channel/window.ts";
import type { Payload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import { writeAll } from "../platform/output.ts";
import { graceTimer, ProcessHold } from "../platform/timers.ts";
import { soon } from "../platform/turns.ts";
import type { ProcessPlan } from "./process_plan.ts";
import { settingsFor } from "./settings.ts";
import type { Thread, ThreadKind, ThreadSpec } from "./thread.ts";

/** How much of the end of a child's stderr is kept, to say why it died. */
const STDERR_CHARACTERS = 2000;
/** A dead child's pipes close at once, unless a process that it started has them too. Then silence must do. */
const SILENCE_MILLIS = 100;

/** Child processes, each in the place of a thread. */
export function processThreads(plan: ProcessPlan): ThreadKind {
  const start = (spec: ThreadSpec): Thread => new ProcessThread(spec, plan);
  return { usesWindow: true, isParallel: true, isElsewhere: true, turnToStart: Effect.void, start };
}

/** A child process, and the host's end of the pipes to it. */
class ProcessThread implements Thread {
  readonly isLoading = false;
  readonly isServing = false;
  readonly #child: ChildProcess;
  readonly #sockets: ReadonlyArray<Socket>;
  readonly #end: PipeHost;
  readonly #hold: ProcessHold;
  readonly #plan: ProcessPlan;
  readonly #wake: () => void;
  #stderr = "";
  #wasHeard = false;
  #ended: Thread["ended"];

  /** Throws what `spawn` throws. */
  constructor(spec: ThreadSpec, plan: ProcessPlan) {
    const child = this.#child = process.getBuiltinModule("node:child_process").spawn(process.execPath, plan.args(), {
      stdio: ["ignore", "inherit", "pipe", "pipe", "pipe", "pipe"],
      env: { ...process.env, ...plan.env },
      cwd: plan.cwd,
      detached: true, // Ctrl-C in a terminal must not take the children before the host can shut down.
      windowsHide: true,
    });
    this.#plan = plan;
    this.#wake = spec.wake;
    child.on(
      "error",
      (cause) => child.pid === undefined && this.#markEnded({ message: notStarted(cause, plan), cause }),
    );
    child.on("exit", () => this.#awaitSilence());
    child.on("close", () => this.#markDead());
    if (child.pid !== undefined) child.unref();

    const pipes = (child.pid === undefined ? [] : child.stdio) as unknown as Array<Socket | null | undefined>;
    // A child that could not be started has no pipes, and its error is on the way.
    const [stderr, reports, requests, guard] = this.#sockets = [2, Pipe.Reports, Pipe.Requests, Pipe.Guard].map((fd) =>
      (pipes[fd] ?? new (process.getBuiltinModule("node:net").Socket)()).on("error", () => {})
    );
    for (const socket of this.#sockets) socket.unref();
    const end = this.#end = new PipeHost({ reports, requests, guard });
    reports.on("data", (chunk: Uint8Array) => this.#hear(() => end.receiveReports(chunk)));
    guard.on("data", (chunk: Uint8Array) => this.#hear(() => end.receiveFromGuard(chunk)));
    requests.resume();
    const text = new TextDecoder();
    stderr.on("data", (chunk: Uint8Array) => {
      this.#stderr = (this.#stderr + text.decode(chunk, { stream: true })).slice(-STDERR_CHARACTERS);
      writeAll(2, chunk);
    });

    end.tell({ start: { ...settingsFor(spec), memoryLimit: plan.memoryLimit * 2 ** 20 } });
    this.#hold = new ProcessHold();
  }

  get ended(): Thread["ended"] {
    return this.#ended;
  }

  get isLeaving(): boolean {
    return this.#end.isLeaving;
  }

  get subtasks(): SubtaskSource | undefined {
    return this.#end.inlet;
  }

  slot(index: number): ThreadSlot {
    return this.#end.slot(index);
  }

  introduce(address: Address): void {
    this.#end.introduce(address);
  }

  nextReport(): Report | undefined {
    return this.#end.nextReport();
  }

  watch(expected: number): void {
    this.#hold.set(expected > 0);
    if (this.#end.hasUnread) soon(this.#wake);
  }

  awaitBriefly(): boolean {
    return false;
  }

  setLimit(limit: number): void {
    this.#end.tell({ limit });
    this.#signal({ type: "room" });
  }

  forget(input: SharedInput): void {
    this.#end.forget(input);
  }

  reply(id: number, payload: Payload): void {
    this.#signal({ type: "reply", id, ...payload.toPort() });
  }

  leave(): void {
    this.#signal({ type: "leave" });
  }

  stop(): void {
    this.#child.kill("SIGKILL");
  }

  close(): void {
    this.#hold.close();
    this.#end.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  takeAhead(claim: () => Mirrored | undefined): void {
    this.#end.takeAhead(claim);
  }

  recall(): void {
    this.#end.recall();
  }

  // A child has no window to itself.
  connect(): void {}
  permit(): void {}

  #signal(signal: Signal): void {
    this.#end.tell({ signal });
  }

  #hear(receive: () => void): void {
    this.#wasHeard = true;
    receive();
    if (this.#end.hasUnread) this.#wake();
  }

  #awaitSilence(): void {
    this.#wasHeard = false;
    this.#sockets[1].resume();
    const cancel = graceTimer(SILENCE_MILLIS, () => this.#wasHeard ? this.#awaitSilence() : this.#markDead());
    this.#child.once("close", cancel);
  }

  #markDead(): void {
    if (this.#child.pid === undefined) return;
    const { exitCode, signalCode: signal } = this.#child, stderr = stripVTControlCharacters(this.#stderr).trim();
    const { memoryLimit } = this.#plan;
    const isOverLimit = this.#end.isOverLimit ||
      (memoryLimit < Infinity && signal !== null && /out of memory/i.test(stderr));
    const how = signal === null ? `its process exited with code ${exitCode}` : `its process was ended by ${signal}`;
    const why = isOverLimit ? `, as it passed the memoryLimit of ${memoryLimit} MB` : "";
    const message = `${how}${why}${stderr && `. The last of its stderr:\n${stderr}`}`;
    this.#markEnded({ message, cause: Object.assign(new Error(how + why), { exitCode, signal, stderr, isOverLimit }) });
  }

  #markEnded(ended: NonNullable<Thread["ended"]>): void {
    this.#ended ??= ended;
    this.#end.markEnded();
    soon(this.#wake);
  }
}

/** The runtime's own error names the program, even when it is the folder that is missing. */
function notStarted(error: Error, { cwd }: ProcessPlan): string {
  return cwd === undefined ? error.message : `${error.message}, with 'cwd' ${JSON.stringify(cwd)}`;
}
