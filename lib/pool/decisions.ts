import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { StartFailed } from "../errors.ts";
import type { StateEvent } from "../lifecycle/ctl.ts";
import { guardHook } from "../lifecycle/hook.ts";
import { fork } from "../platform/effect/fibers.ts";
import { Admission } from "./admission.ts";
import { Affinity } from "./affinity/affinity.ts";
import { Dispatcher } from "./dispatcher.ts";
import { Outcomes } from "./outcomes.ts";
import type { Parts } from "./parts.ts";
import { Recovery } from "./recovery.ts";
import { Adoption } from "./subtasks/adoption.ts";
import { Stealing } from "./subtasks/stealing.ts";

/** Every change to a pool goes through `decide`, which ends by restoring the invariants. */
export class Decisions {
  /** The logic to use within a decision. */
  readonly outcomes: Outcomes;
  readonly dispatcher: Dispatcher;
  readonly affinity: Affinity;
  readonly admission: Admission;
  readonly recovery: Recovery;
  readonly #parts: Parts;
  readonly #stealing: Stealing;
  readonly #reviews: Array<() => void> = [];
  readonly #terminated = Deferred.makeUnsafe<void>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.outcomes = new Outcomes(parts);
    const adoption = new Adoption(parts, this.outcomes);
    this.dispatcher = new Dispatcher(parts, this.outcomes, adoption);
    this.affinity = new Affinity(parts);
    this.admission = new Admission(parts, this.outcomes, this.dispatcher, this.affinity);
    this.recovery = new Recovery(parts, this.outcomes, this.dispatcher);
    this.#stealing = new Stealing(parts, this.dispatcher, adoption);
  }

  get awaitTermination(): Effect.Effect<void> {
    return Deferred.await(this.#terminated);
  }

  /** Makes a synchronous decision, restores the invariants, and runs what was put off. One inside another is part of it. */
  decide<A>(decision: () => A): A {
    const { actions } = this.#parts;
    if (actions.isDeciding) return decision();
    const first = actions.begin();
    try {
      const result = decision();
      this.#review();
      return result;
    } finally {
      actions.end(first);
    }
  }

  /** A decision that reads every pending report first. */
  afterReports<A>(decision: () => A): A {
    return this.decide(() => {
      this.dispatcher.readAllReports();
      return decision();
    });
  }

  /** Adds a last step to every decision. It must neither move a job nor run users' code. */
  afterEach(review: () => void): void {
    this.#reviews.push(review);
  }

  /** Changes the run state. False if there is no such edge. */
  advance(event: StateEvent): boolean {
    const { ctl, telemetry } = this.#parts, advanced = ctl.apply(event);
    if (advanced) telemetry.emit({ _tag: "StateChanged", state: ctl.state });
    return advanced;
  }

  /**
   * Ends every decision by restoring what must hold between them, so that no path can forget to:
   * no job is queued while a thread could take it, none waits while there is room, a queue has a thread and
   * a full window, and a pool with nothing left terminates.
   */
  #review(): void {
    const { backlog, workers, ctl, settings } = this.#parts;
    this.affinity.rehome();
    if (!backlog.isEmpty || workers.areSharing) {
      do this.dispatcher.fillThreads(); while (this.admission.admitWaiter());
      if (workers.usable.size === 0 && !backlog.isEmpty && !workers.addWorker("lost")) {
        const message =
          `Pool ${settings.label} has no usable thread: ${workers.abandoned} were abandoned and still run`;
        this.recovery.failWaiting(new StartFailed({ message }));
      }
    }
    this.#stealing.balance();
    this.dispatcher.fillWindows();
    for (let i = 0; i < this.#reviews.length; i++) this.#reviews[i]();
    if (ctl.state !== "RUNNING") this.#tryTerminate();
  }

  /** After shutdown: sends spare threads away, and terminates once nothing is left. */
  #tryTerminate(): void {
    const { backlog, workers, settings, telemetry, actions, context, caller, unseen, sharedInputs } = this.#parts;
    // Idle threads stay for as long as a task may have subtasks for them.
    if (backlog.size > 0 || workers.all.some((worker) => worker.subtasks && worker.slots.jobCount > 0)) return;
    for (const worker of workers.all) {
      const isSpare = worker.state === "idle" || (worker.state === "starting" && worker.pinned.length === 0);
      if (isSpare) workers.retire(worker, "retired");
    }
    if (workers.all.length > 0) return;
    workers.forgetAbandoned();
    if (!this.advance("tidy")) return;
    const tidy = Effect.andThen(
      Effect.promise(() => caller.close()),
      guardHook("terminated", () => settings.terminated ?? Effect.void, telemetry.annotations),
    );
    const terminate = (): void => {
      sharedInputs.close();
      actions.later(() => unseen.logAll());
      this.advance("terminate");
      actions.later(() => Deferred.doneUnsafe(this.#terminated, Exit.void));
    };
    actions.later(() => fork(context, tidy).addObserver(() => this.decide(terminate)));
  }
}
