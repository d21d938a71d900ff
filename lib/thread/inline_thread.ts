import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import {
  Kind,
  type Message,
  Next,
  type Phase,
  type Report,
  type Request,
  type ThreadSlot,
} from "../channel/protocol.ts";
import { nothing } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { now } from "../platform/time/clock.ts";
import { mustGiveWay } from "../platform/effect/fibers.ts";
import { nextTurn, soon } from "../platform/time/turns.ts";
import { type Family, Run, type RunChannel } from "../runner/run.ts";
import { HostRunner } from "./host_runner.ts";
import type { Thread, ThreadKind, ThreadSpec } from "./thread.ts";

/** Threads in name only: they run their tasks on the host. */
export const inlineThreads: ThreadKind = {
  usesWindow: false,
  isParallel: false,
  isElsewhere: false,
  turnToStart: Effect.void,
  start: (spec) => new InlineThread(spec),
};

class InlineThread implements Thread {
  readonly name: string;
  readonly runner: HostRunner;
  readonly isLeaving = true;
  readonly #clock: Clock.Clock;
  readonly #wake: () => void;
  readonly #reports: Array<Report> = [];
  readonly #slots: Array<InlineSlot> = [];
  readonly #free: Array<number> = [];
  #parked: number | undefined;
  #limit = 1;
  #loads = 0;
  #ended: Thread["ended"];
  #isCondemned = false;

  constructor({ name, threadData, context, startTimeout, wake }: ThreadSpec) {
    this.name = name;
    this.#wake = wake;
    this.#clock = Context.get(context, Clock.Clock);
    this.runner = new HostRunner(threadData, context, startTimeout);
    this.#open(Kind.Ready);
  }

  get ended(): Thread["ended"] {
    return this.#ended;
  }

  slot(index: number): InlineSlot {
    return this.#slots[index];
  }

  nextReport(): Report | undefined {
    return this.#reports.shift();
  }

  setLimit(tasks: number): void {
    this.#limit = tasks;
    soon(() => this.offerRoom());
  }

  /** Takes up the hand-off for the parked slot, once the pool's decision is complete. */
  start(run: () => void): void {
    (mustGiveWay(this.#clock) ? nextTurn : soon)(() => {
      this.#parked = undefined;
      run();
    });
  }

  offerRoom(): void {
    const canOpen = this.#parked === undefined && this.#loads === 0 && !this.#isCondemned;
    if (canOpen && this.#slotsInUse < this.#limit) this.#open(Kind.Room);
  }

  /** No task may overtake one that is loading. False if condemned. */
  setLoading(loading: boolean): boolean {
    this.#loads += loading ? 1 : -1;
    this.offerRoom();
    return !this.#isCondemned;
  }

  finish(slot: number, outcome: Message, began: number): void {
    const isAlone = this.#slotsInUse === 1;
    if (isAlone) this.#parked = slot;
    else this.#free.push(slot);
    this.report(slot, outcome, isAlone ? Next.Parked : Next.Freed, began);
    this.offerRoom();
  }

  report(slot: number, { kind, payload }: Message, next: Next, began: number): void {
    const report = { kind, payload, slot, next, claimed: 0, began, took: now() - began };
    if (this.#reports.push(report) === 1) soon(this.#wake);
  }

  /** The host cannot stop itself, so a condemned thread ends when the task that was to blame does. */
  condemn(): void {
    this.#isCondemned = true;
  }

  reply(id: number, payload: Payload): void {
    this.runner.reply(id, payload);
  }

  leave(): void {
    this.runner.close().finally(() => {
      this.#ended = {};
      this.#wake();
    });
  }

  get #slotsInUse(): number {
    return this.#slots.length - this.#free.length;
  }

  #open(kind: Kind): void {
    this.#parked = this.#free.pop() ?? this.#slots.push(new InlineSlot(this, this.#slots.length)) - 1;
    this.report(this.#parked, { kind, payload: nothing() }, Next.Parked, now());
  }
}

class InlineSlot implements ThreadSlot, RunChannel {
  readonly answered = true;
  readonly #thread: InlineThread;
  readonly #index: number;
  #run: Run | undefined;
  #runs = 0;
  #flags = 0;
  #begunAt = 0;
  #current = { interrupted: false, begun: false, listens: false, isCondemned: false };

  constructor(thread: InlineThread, index: number) {
    this.#thread = thread;
    this.#index = index;
  }

  get threadName(): string {
    return this.#thread.name;
  }

  get run(): number {
    return this.#runs;
  }

  /** Nothing can keep the host from a task that it has given itself. */
  get phase(): Phase {
    return this.#run === undefined ? "ended" : "running";
  }

  get interrupted(): boolean {
    return this.#current.interrupted;
  }

  get begun(): boolean {
    return this.#current.begun;
  }

  get millisRun(): number | undefined {
    return this.begun ? now() - this.#begunAt : undefined;
  }

  get listens(): boolean {
    return this.#current.listens;
  }

  handOff({ definition, flags, payload }: Request): void {
    this.#current = { interrupted: false, begun: false, listens: false, isCondemned: false };
    this.#runs++;
    this.#flags = flags;
    const thread = this.#thread, run = this.#run = new Run(this);
    thread.start(async () => {
      const began = now(), running = thread.runner.run({ definition, flags, payload }, run);
      if (running instanceof Promise) thread.offerRoom();
      const outcome = await run.end(await running);
      this.#run = undefined;
      if (this.#current.isCondemned) thread.leave();
      else thread.finish(this.#index, outcome, began);
    });
  }

  send(message: Message): void {
    this.#thread.report(this.#index, message, Next.Stays, now());
  }

  begin(): void {
    this.#current.begun = true;
    this.#begunAt = now();
  }

  takeGrant(): number {
    return 0;
  }

  listen(): void {
    this.#current.listens = true;
  }

  family(run: Run): Family {
    return this.#thread.runner.subtasks.plant(run, this, this.#index, this.#flags);
  }

  interrupt(): boolean {
    this.#current.interrupted = true;
    // Aborting runs the handler's listeners, which must not happen inside the pool's decision.
    const run = this.#run;
    soon(() => run?.abort());
    return !this.begun;
  }

  grant(elements: number): void {
    this.#run?.grant(elements);
  }

  condemn(): boolean {
    if (this.#run !== undefined) this.#thread.condemn();
    return this.#current.isCondemned = this.#run !== undefined;
  }

  setLoading(loading: boolean): boolean {
    return this.#thread.setLoading(loading);
  }

  revoke(): boolean {
    return false;
  }

  supply(): void {}
}
