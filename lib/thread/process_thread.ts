import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import process from "node:process";
import * as Effect from "effect/Effect";
import { PipeHost } from "../channel/pipe_host.ts";
import { Pipe } from "../channel/pipe_protocol.ts";
import type { Report, Signal, SubtaskSource, ThreadSlot } from "../channel/protocol.ts";
import type { Mirrored } from "../channel/window.ts";
import type { Payload } from "../codec/payload.ts";
import type { SharedInput } from "../codec/shared_input.ts";
import type { Address } from "../definition.ts";
import { HOSTS_SIGNALS } from "../platform/child_command.ts";
import { killGroup } from "../platform/pipes.ts";
import { OURS } from "../platform/spawn.ts";
import { graceTimer, ProcessHold } from "../platform/timers.ts";
import { soon } from "../platform/turns.ts";
import type { ChildSettings } from "../runner/child.ts";
import { ChildStderr } from "./child_stderr.ts";
import type { Command, ProcessPlan } from "./process_plan.ts";
import { settingsFor } from "./settings.ts";
import type { Thread, ThreadKind, ThreadSpec } from "./thread.ts";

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
  readonly #end: PipeHost;
  readonly #hold: ProcessHold;
  readonly #plan: ProcessPlan;
  readonly #command: Command;
  readonly #wake: () => void;
  #child!: ChildProcess;
  #sockets!: Record<"stderr" | "reports" | "requests" | "guard", Socket>;
  #stderr!: ChildStderr;
  /** All that the child has been sent, until its first report. */
  #unheard: Array<Uint8Array> | undefined = [];
  #wasHeard = false;
  #ended: Thread["ended"];

  /** Throws what `spawn` throws. */
  constructor(spec: ThreadSpec, plan: ProcessPlan) {
    this.#plan = plan;
    this.#wake = spec.wake;
    const { flagsFolder } = this.#command = plan.command();
    this.#spawn();
    const end = this.#end = new PipeHost({
      reports: { pause: () => this.#sockets.reports.pause(), resume: () => this.#sockets.reports.resume() },
      requests: { write: (bytes) => (this.#unheard?.push(bytes), this.#sockets.requests.write(bytes)) },
      guard: { write: (bytes) => this.#sockets.guard.write(bytes) },
    });
    const start: ChildSettings = { ...settingsFor(spec), memoryLimit: plan.memoryLimit * 2 ** 20, flagsFolder };
    end.tell({ start });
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

  get #isRunning(): boolean {
    return this.#child.pid !== undefined && this.#child.exitCode === null && this.#child.signalCode === null;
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
    this.#unheard = undefined;
    if (!this.#isRunning) return; // Its number may be another's by now.
    killGroup(this.#child.pid!);
    this.#child.kill("SIGKILL");
  }

  close(): void {
    this.#hold.close();
    this.#end.close();
    this.#closePipes();
  }

  takeAhead(claim: () => Mirrored | undefined): void {
    this.#end.takeAhead(claim);
  }

  /** A child has only the pool's window, so any change loses that. */
  setClaims(): void {
    this.#end.recall();
  }

  // A child has no window to itself.
  connect(): void {}

  /** Throws what `spawn` throws. */
  #spawn(): void {
    const { args, cwd } = this.#command;
    const child = this.#child = process.getBuiltinModule("node:child_process").spawn(process.execPath, args, {
      stdio: ["ignore", "inherit", "pipe", "pipe", "pipe", "pipe"],
      env: { ...process.env, ...!("Deno" in globalThis) && { [OURS]: "1" }, ...this.#plan.env },
      cwd,
      detached: true, // It leads a process group, which is ended with it and which Ctrl-C in a terminal does not reach.
      windowsHide: true,
    });
    child.on("error", (cause) => child.pid ?? this.#markEnded({ message: notStarted(cause, cwd), cause }));
    if (child.pid !== undefined) child.on("exit", () => this.#exited()).unref();

    const pipes = (child.pid === undefined ? [] : child.stdio) as unknown as Array<Socket | null | undefined>;
    // A child that could not be started has no pipes, and its error is on the way.
    const [stderr, reports, requests, guard] = [2, Pipe.Reports, Pipe.Requests, Pipe.Guard].map((fd) =>
      (pipes[fd] ?? new (process.getBuiltinModule("node:net").Socket)()).on("error", () => {})
    );
    this.#sockets = { stderr, reports, requests, guard };
    for (const socket of Object.values(this.#sockets)) socket.unref();
    this.#stderr = new ChildStderr(stderr, () => this.#isRunning);
    reports.on("data", (chunk: Uint8Array) => {
      this.#wasHeard = true;
      this.#unheard = undefined;
      this.#stderr.afterWriting(() => this.#hear(() => this.#end.receiveReports(chunk)));
    });
    guard.on("data", (chunk: Uint8Array) => this.#hear(() => this.#end.receiveFromGuard(chunk)));
    requests.resume();
    for (const bytes of this.#unheard!) requests.write(bytes);
  }

  #closePipes(): void {
    for (const socket of Object.values(this.#sockets)) socket.destroy();
  }

  #exited(): void {
    killGroup(this.#child.pid!);
    if (this.#unheard === undefined || !HOSTS_SIGNALS.includes(this.#child.signalCode!)) return this.#awaitSilence();
    // The signal came before the child could ignore it. The pool has heard nothing, so another can take its place.
    this.#closePipes();
    try {
      this.#spawn();
    } catch (cause) {
      this.#markEnded({ message: String(cause), cause });
    }
  }

  #signal(signal: Signal): void {
    this.#end.tell({ signal });
  }

  #hear(receive: () => void): void {
    receive();
    if (this.#end.hasUnread) this.#wake();
  }

  #awaitSilence(): void {
    this.#wasHeard = false;
    this.#sockets.reports.resume();
    this.#sockets.stderr.resume();
    const end = (): void => this.#stderr.afterWriting(() => this.#markDead());
    const cancel = graceTimer(SILENCE_MILLIS, () => this.#wasHeard ? this.#awaitSilence() : end());
    this.#child.once("close", () => (cancel(), end()));
  }

  #markDead(): void {
    const { exitCode, signalCode: signal } = this.#child, stderr = this.#stderr.tail;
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
function notStarted(error: Error, cwd: string | undefined): string {
  return cwd === undefined ? error.message : `${error.message}, with 'cwd' ${JSON.stringify(cwd)}`;
}
