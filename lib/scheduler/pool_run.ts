import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { PreventSchedulerYield } from "effect/Scheduler";
import type { PoolOperations } from "../calls/service.ts";
import { cancelled, type CancelOptions, type Future, type FutureStatus, type TaskExit } from "../lifecycle/future.ts";
import type { ReadTask } from "../lifecycle/input.ts";
import type { Submission } from "../lifecycle/submission.ts";
import { fork, microtask } from "../platform/effect/fibers.ts";
import type { Task } from "../task.ts";

/** One run of a scheduled task. It knows the pool only by `submit`, and by the future that this gives. */
export class PoolRun {
  readonly #task: ReadTask;
  readonly #interruption = new AbortController();
  /** `submitting` lasts for as long as the task waits for room. */
  #state: "submitting" | "withdrawn" | Future<unknown, unknown> = "submitting";
  #isHurried = false;

  constructor(task: ReadTask) {
    this.#task = task;
  }

  get status(): Effect.Effect<FutureStatus> {
    return typeof this.#state === "string" ? Effect.succeed("queued") : this.#state.status;
  }

  /** The task, with its input as it was. Only for a run that never began. */
  get task(): Task {
    return this.#task.toPlain();
  }

  /** Submits at once. `onSettled` is called with the exit, and then `onStopped` once the task is not running. */
  start(
    pool: Pick<PoolOperations, "submit">,
    { options, context }: Submission,
    onSettled: (exit: TaskExit) => void,
    onStopped: (exit: TaskExit) => void,
  ): void {
    const run = Effect.gen({ self: this }, function* () {
      const { signal } = this.#interruption;
      const submitted = yield* Effect.exit(
        Effect.suspend(() => pool.submit(this.#task, { ...options, signal, waitForRoom: true })),
      );
      const future = Exit.isSuccess(submitted) ? submitted.value : undefined;
      const wasWithdrawn = this.#state === "withdrawn";
      this.#state = future ?? "withdrawn";
      if (wasWithdrawn && future) yield* future.cancel();
      const ended = future ? yield* Effect.exit(future.await) : submitted, exit = wasWithdrawn ? cancelled() : ended;
      onSettled(exit);
      if (future?.stopped) yield* future.stopped({ hurry: this.#isHurried });
      onStopped(exit);
    });
    // If this fiber could be made to yield, a task could be running that the scheduler takes to be waiting.
    fork(Context.add(context, PreventSchedulerYield, true), run);
  }

  /** True if this call settled the run. */
  cancel(options: CancelOptions): Effect.Effect<boolean> {
    const cancelNow = Effect.suspend(() => {
      const state = this.#state;
      if (state === "withdrawn") return Effect.succeed(false);
      if (state === "submitting") {
        this.#state = "withdrawn";
        this.interrupt();
        return Effect.succeed(true);
      }
      // Asking first spares the running task of a pool that knows no `ifQueued`.
      if (!options.ifQueued) return state.cancel(options);
      return Effect.flatMap(
        state.status,
        (status) => status === "queued" ? state.cancel(options) : Effect.succeed(false),
      );
    });
    // The pool may have accepted the task in the very decision that woke this caller, and be about to say so.
    return Effect.suspend(() => this.#state === "submitting" ? Effect.andThen(microtask, cancelNow) : cancelNow);
  }

  /** Says that something waits for the run to stop, should it settle early. */
  hurry(context: Context.Context<never>): void {
    this.#isHurried = true;
    if (typeof this.#state !== "string" && this.#state.stopped) fork(context, this.#state.stopped({ hurry: true }));
  }

  /** Reaches even a run that was cancelled without interruption. */
  interrupt(): void {
    this.#interruption.abort();
  }
}
