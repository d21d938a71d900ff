import { setImmediate } from "node:timers";
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import { Scheduler } from "effect/Scheduler";
import { runForEach } from "effect/Stream";
import type { Payload } from "../channel/codec/payload.ts";
import { Kind, type Message, type Report, type Request } from "../channel/protocol.ts";
import type { ReportListener } from "../channel/reports.ts";
import { EffectRunner } from "./effect_runner.ts";
import { Execution, type Outlet } from "./execution.ts";
import { nothing } from "./outcome.ts";
import { Runner } from "./runner.ts";
import type { Thread, ThreadSpec } from "./thread.ts";

/**
 * Tasks follow one another in microtasks, so that `TestClock` finds the pool settled after each of
 * its steps. After this many without a break, the event loop gets a turn.
 */
const TASKS_PER_TURN = 1000;
let tasksThisTurn = 0;

/** A runner for the host. Handlers get the Clock of `context` and none of its services, as if in a thread. */
export function hostRunner(threadData: Payload, context: Context.Context<never>): Runner {
  const base = Context.make(Clock.Clock, Context.get(context, Clock.Clock)).pipe(
    Context.add(Scheduler, Context.get(context, Scheduler)),
  );
  // The host has imported every task module already.
  return new Runner(threadData.fork(), () => {}, new EffectRunner(base, { runForEach }));
}

/** A thread in name only: it runs its tasks on the host. */
export class InlineThread implements Thread, Outlet {
  readonly threadName: string;
  readonly answered = true;
  readonly begun = true;
  ended: Thread["ended"];
  interrupted = false;
  readonly #runner: Runner;
  readonly #wake: () => void;
  #reports: Array<Report> = [];
  #execution: Execution | undefined;

  constructor({ name, wake }: Pick<ThreadSpec, "name" | "wake">, runner: Runner) {
    this.threadName = name;
    this.#wake = wake;
    this.#runner = runner;
    this.send({ kind: Kind.Ready, payload: nothing() });
  }

  handOff({ definition, flags, payload }: Request): void {
    this.interrupted = false;
    const execution = this.#execution = new Execution(this);
    const run = async (): Promise<void> => {
      const began = performance.now();
      const outcome = await this.#runner.run({ definition, flags, payload }, execution);
      execution.end();
      this.#report(outcome, began);
    };
    if (tasksThisTurn++ === 0) setImmediate(() => tasksThisTurn = 0);
    if (tasksThisTurn > TASKS_PER_TURN) setImmediate(run);
    else queueMicrotask(run);
  }

  send(message: Message): void {
    this.#report(message, performance.now());
  }

  read(listener: ReportListener): void {
    for (const report of this.#reports.splice(0)) listener.hear(report);
  }

  interrupt(): void {
    this.interrupted = true;
    // Aborting runs the handler's listeners, which must not happen inside the pool's decision.
    const execution = this.#execution;
    queueMicrotask(() => execution?.abort());
  }

  grant(elements: number): void {
    this.#execution?.grant(elements);
  }

  leave(): void {
    this.#runner.close().finally(() => {
      this.ended = {};
      this.#wake();
    });
  }

  awaitBriefly(): boolean {
    return false;
  }

  condemn(): boolean {
    return true;
  }

  setLoading(): boolean {
    return true;
  }

  // These have nothing to act on: there is no shared memory, and the host cannot stop itself.
  introduce(): void {}
  watch(): void {}
  recall(): void {}
  stop(): void {}
  close(): void {}
  begin(): void {}

  #report({ kind, payload }: Message, began: number): void {
    const report = { kind, payload, claimed: undefined, began, took: performance.now() - began };
    if (this.#reports.push(report) === 1) queueMicrotask(this.#wake);
  }
}
