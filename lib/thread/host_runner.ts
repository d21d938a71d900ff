import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import { Scheduler } from "effect/Scheduler";
import { runForEach } from "effect/Stream";
import { keep, type Kept, restore } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import type { TaskSet } from "../definition.ts";
import { mustGiveWay } from "../platform/effect/fibers.ts";
import { ignoreRejections } from "../platform/rejections.ts";
import { giveWay, nextTurn } from "../platform/time/turns.ts";
import * as actors from "../runner/actors.ts";
import { EffectRunner } from "../runner/effect_runner.ts";
import { actorModule, Runner } from "../runner/runner.ts";
import { type Branch, type SubtaskHome, Subtasks } from "../runner/subtasks.ts";
import { isCancellation } from "../runner/watched_promise.ts";

// A test's Clock would not wait for an import.
actorModule.give(actors);

/** No thread could steal them, so many may await at once from the start. */
const SUBTASKS_AT_ONCE = 10_000;

/** Layers that replace those of task sets. */
export type Layers = ReadonlyMap<TaskSet, unknown>;

/** Runs tasks on the host. Handlers get the Clock of `context` and none of its services, as if in a thread. */
export class HostRunner extends Runner {
  readonly #clock: Clock.Clock;
  readonly #layers: Layers | undefined;
  readonly #startTimeout: number;
  #subtasks: Subtasks | undefined;
  #stopIgnoring: (() => void) | undefined;

  constructor(threadData: Payload, context: Context.Context<never>, startTimeout: number, layers?: Layers) {
    const clock = Context.get(context, Clock.Clock);
    const base = Context.add(Context.make(Clock.Clock, clock), Scheduler, Context.get(context, Scheduler));
    // The host has imported every task module already.
    super(threadData.fork(), () => {}, { make: (questions) => new EffectRunner(questions, base, { runForEach }) });
    this.#clock = clock;
    this.#layers = layers;
    this.#startTimeout = startTimeout;
  }

  get subtasks(): Subtasks {
    if (this.#subtasks !== undefined) return this.#subtasks;
    this.expectCancellations();
    return this.#subtasks = new Subtasks(this, {
      waiting: newStack(),
      limit: SUBTASKS_AT_ONCE,
      startTimeout: this.#startTimeout,
      giveWay: () => this.giveWay(),
      setLoading: () => true,
      onHungry() {},
    });
  }

  /** If the host's event loop is due for a turn, a promise for when it has had it. */
  giveWay(): Promise<void> | undefined {
    return mustGiveWay(this.#clock) ? new Promise<void>(nextTurn) : undefined;
  }

  override async close(): Promise<void> {
    await super.close();
    // The runtime looks for unhandled rejections only at the end of a turn.
    if (this.#stopIgnoring !== undefined) await giveWay().then(this.#stopIgnoring);
    this.#subtasks = this.#stopIgnoring = undefined;
  }

  /** Cancelling a subtask or a callback also rejects the promises that were made from it, which nothing may await. */
  protected override expectCancellations(): void {
    this.#stopIgnoring ??= ignoreRejections(isCancellation);
  }

  protected override layerOf(set: TaskSet): unknown {
    return this.#layers?.get(set) ?? set.layer;
  }
}

function newStack(): SubtaskHome["waiting"] {
  const stack: Array<[Branch, Kept]> = [];
  const start = ([subtask, input]: [Branch, Kept]): Branch => Object.assign(subtask, { payload: restore(input) });
  const dropCancelled = (): void => {
    while (stack.length > 0 && stack.at(-1)![0].state !== "waiting") stack.pop();
  };
  return {
    get hasAny(): boolean {
      dropCancelled();
      return stack.length > 0;
    },
    push: (subtask) => void stack.push([subtask, keep(subtask.payload)]),
    pop: () => start(stack.pop()!),
    takeOldest: () => start(stack.splice(0, stack.findIndex(([{ state }]) => state === "waiting") + 1).pop()!),
    withdraw() {},
    clear: dropCancelled,
  };
}
