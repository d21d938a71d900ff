import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { Scheduler } from "effect/Scheduler";
import { runForEach } from "effect/Stream";
import { Kind, type Message, type Phase, type Report, type Request } from "../channel/protocol.ts";
import { nothing } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { now } from "../platform/clock.ts";
import { mustGiveWay } from "../platform/fibers.ts";
import { nextTurn, soon } from "../platform/turns.ts";
import { EffectRunner } from "../runner/effect_runner.ts";
import { Run, type RunChannel } from "../runner/run.ts";
import { Runner } from "../runner/runner.ts";
import type { Thread, ThreadKind, ThreadSpec } from "./thread.ts";

/** Threads in name only: they run their tasks on the host. */
export const inlineThreads: ThreadKind = {
  sharesMemory: false,
  isParallel: false,
  turnToStart: Effect.void,
  start: (spec) => new InlineThread(spec),
};

/** A runner for the host. Handlers get the Clock of `context` and none of its services, as if in a thread. */
export function hostRunner(threadData: Payload, context: Context.Context<never>): Runner {
  const base = Context.make(Clock.Clock, Context.get(context, Clock.Clock)).pipe(
    Context.add(Scheduler, Context.get(context, Scheduler)),
  );
  // The host has imported every task module already.
  return new Runner(threadData.fork(), () => {}, new EffectRunner(base, { runForEach }));
}

class InlineThread implements Thread, RunChannel {
  readonly threadName: string;
  readonly answered = true;
  readonly isServing = false;
  readonly #runner: Runner;
  readonly #clock: Clock.Clock;
  readonly #wake: () => void;
  readonly #reports: Array<Report> = [];
  #ended: Thread["ended"];
  #run: Run | undefined;
  #runs = 0;
  #isCondemned = false;
  #current = { interrupted: false, begun: false, listens: false };

  constructor({ name, threadData, context, wake }: ThreadSpec) {
    this.threadName = name;
    this.#wake = wake;
    this.#clock = Context.get(context, Clock.Clock);
    this.#runner = hostRunner(threadData, context);
    this.send({ kind: Kind.Ready, payload: nothing() });
  }

  get ended(): Thread["ended"] {
    return this.#ended;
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

  get listens(): boolean {
    return this.#current.listens;
  }

  handOff({ definition, flags, payload }: Request): void {
    this.#current = { interrupted: false, begun: false, listens: false };
    this.#runs++;
    const run = this.#run = new Run(this);
    (mustGiveWay(this.#clock) ? nextTurn : soon)(async () => {
      const began = now(), outcome = await this.#runner.run({ definition, flags, payload }, run);
      run.end();
      this.#run = undefined;
      if (this.#isCondemned) this.leave();
      else this.#report(outcome, began);
    });
  }

  send(message: Message): void {
    this.#report(message, now());
  }

  nextReport(): Report | undefined {
    return this.#reports.shift();
  }

  begin(): void {
    this.#current.begun = true;
  }

  listen(): void {
    this.#current.listens = true;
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

  leave(): void {
    this.#runner.close().finally(() => {
      this.#ended = {};
      this.#wake();
    });
  }

  /** The host cannot stop itself, so a condemned thread ends when its task does. */
  condemn(): boolean {
    return this.#isCondemned = this.#run !== undefined;
  }

  setLoading(): boolean {
    return !this.#isCondemned;
  }

  awaitBriefly(): boolean {
    return false;
  }

  revoke(): boolean {
    return false;
  }

  // These have nothing to act on without shared memory or a Worker.
  introduce(): void {}
  supply(): void {}
  forget(): void {}
  watch(): void {}
  recall(): void {}
  stop(): void {}
  close(): void {}

  #report({ kind, payload }: Message, began: number): void {
    if (this.#reports.push({ kind, payload, claimed: undefined, began, took: now() - began }) === 1) soon(this.#wake);
  }
}
