/** The fiber that runs each thread. */
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import { fork } from "../platform/effect/fibers.ts";
import { type Cancel, graceTimer, realTimer } from "../platform/time/timers.ts";
import { summary } from "../runner/outcome.ts";
import type { Thread } from "../thread/thread.ts";
import type { Decisions } from "./decisions.ts";
import type { Parts } from "./parts.ts";
import type { ThreadExit } from "./recovery.ts";
import type { Worker } from "./worker.ts";

/** While many hooks are behind, reports are read only if one takes this long: it may be waiting for this very thread. */
const STUCK_HOOK_MILLIS = 100;
/** How long a condemned thread has to reach a place where it ends itself, which is surer than a stop. */
const SELF_END_MILLIS = 20;
/** How long a thread may take to see the order to leave, and to go once it has been stopped. */
const LEAVE_MILLIS = 1000;
/** The same for one that is still starting, since stopping it while it loads could panic the process. */
const LEAVE_WHILE_STARTING_MILLIS = 3000;

/** Starts a fiber in `scope` for each worker that the pool adds. */
export function runWorkers(parts: Parts, decisions: Decisions, scope: Scope.Scope): void {
  const start = (fiber: Effect.Effect<void>): unknown => Fiber.runIn(fork(parts.context, fiber), scope);
  const startNew = Effect.map(parts.workers.takeNew, (workers) => {
    for (const worker of workers) start(new WorkerLoop(parts, decisions, worker).runWorker());
  });
  start(Effect.forever(startNew, { disableYield: true }));
}

function repeatWhile(goOn: () => boolean, round: Effect.Effect<unknown>): Effect.Effect<void> {
  return Effect.whileLoop({ while: goOn, body: () => round, step() {} });
}

class WorkerLoop {
  readonly #parts: Parts;
  readonly #decisions: Decisions;
  readonly #worker: Worker;
  #abandoned: Thread | undefined;

  constructor(parts: Parts, decisions: Decisions, worker: Worker) {
    this.#parts = parts;
    this.#decisions = decisions;
    this.#worker = worker;
  }

  /**
   * Owns one thread from start to end. Each round waits for the thread or an alarm, then reads a batch of reports.
   * That settles their futures and, if the thread has parked, gets it a task, lets it idle or retires it. The hooks
   * that fall due come last.
   */
  runWorker(): Effect.Effect<void> {
    const decisions = this.#decisions, { dispatcher, recovery } = decisions, worker = this.#worker, { hooks } = worker;
    let cancelPause: Cancel | undefined;
    const wait = Effect.suspend(() => {
      if (hooks.areFarBehind) cancelPause = realTimer(STUCK_HOOK_MILLIS, () => dispatcher.watch(worker));
      else dispatcher.watch(worker);
      return worker.wakeup.await;
    });
    const catchUp = (): void => {
      dispatcher.readReports(worker);
      recovery.check(worker);
      if (worker.isInHooks && !worker.isLeaving && hooks.areDone) dispatcher.afterHooks(worker);
    };
    const round = Effect.map(wait, () => {
      cancelPause?.();
      // A hook's end wakes the fiber too, and leaves the reports alone while many more hooks are behind.
      if (!hooks.areFarBehind || hooks.isOneRunning || worker.hasAlarm) decisions.decide(catchUp);
      hooks.run();
    });
    const loop = Effect.catchCause(
      repeatWhile(() => !worker.isLeaving, round),
      (cause) => Effect.sync(() => decisions.decide(() => recovery.brokeDown(worker, cause))),
    );
    return Effect.andThen(
      Effect.acquireUseRelease(this.#start(), () => loop, (thread) => this.#end(thread)),
      this.#awaitAbandoned(),
    );
  }

  /** Starts the thread when its turn comes, unless the worker has been retired by then. */
  #start(): Effect.Effect<Thread | undefined> {
    return Effect.gen({ self: this }, function* () {
      const { settings, threads, workers, backlog, context } = this.#parts;
      const decisions = this.#decisions, worker = this.#worker, { id: threadId, name } = worker;
      if (workers.starts.remaining > 0) yield* this.#waitUntil(workers.starts.remaining, () => worker.isLeaving);
      yield* threads.turnToStart;
      if (worker.isLeaving) return undefined;
      try {
        const thread = threads.start({
          name,
          threadData: settings.threadData,
          window: backlog.shared.window?.accessFor(threadId),
          taskLimit: settings.maxTasksPerThread,
          startTimeout: settings.startTimeout,
          context,
          wake: worker.wakeup.signal,
        });
        decisions.decide(() => workers.attach(worker, thread));
        return thread;
      } catch (error) {
        decisions.decide(() => decisions.recovery.startFailed(worker, "dead", summary(error), error));
      }
    });
  }

  #end(thread: Thread | undefined): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const decisions = this.#decisions, worker = this.#worker, { hooks } = worker;
      const exit = thread === undefined ? "left" : yield* this.#endThread(thread);
      if (exit === "abandoned") this.#abandoned = thread;
      decisions.decide(() => decisions.recovery.processWorkerExit(worker, exit));
      for (hooks.run(); !hooks.areDone; hooks.run()) yield* worker.wakeup.await;
      decisions.decide(() => this.#parts.workers.remove(worker));
    });
  }

  /** Ends the thread: by asking if it can listen, then by force. */
  #endThread(thread: Thread): Effect.Effect<ThreadExit> {
    return Effect.gen({ self: this }, function* () {
      const { ctl, settings, telemetry } = this.#parts, { state, wasReady, label } = this.#worker;
      const hasEnded = (): boolean => thread.ended !== undefined;
      if (state === "retired") {
        yield* this.#waitUntil(Infinity, () => !thread.memory?.isServing || hasEnded() || ctl.state !== "RUNNING");
      }
      let exit: ThreadExit = "stopped";
      if (state === "condemned") {
        // Another of its runs may be loading.
        let left = LEAVE_WHILE_STARTING_MILLIS;
        do yield* this.#waitUntil(SELF_END_MILLIS, hasEnded); while (
          thread.memory?.isLoading && !hasEnded() && (left -= SELF_END_MILLIS) > 0
        );
      } else {
        thread.leave();
        yield* this.#waitUntil(state === "retired" && !wasReady ? LEAVE_WHILE_STARTING_MILLIS : LEAVE_MILLIS, hasEnded);
        if (thread.isLeaving) yield* this.#waitUntil(settings.cleanupGrace, hasEnded);
        if (hasEnded()) exit = "left";
        else telemetry.log(Effect.logWarning(`Stopping thread ${label}: it did not leave when asked`));
      }
      if (!hasEnded()) thread.apart?.stop();
      yield* this.#waitUntil(LEAVE_MILLIS, hasEnded);
      thread.apart?.close();
      return hasEnded() ? exit : "abandoned";
    });
  }

  /** An abandoned thread may end after all. Closing the pool interrupts this wait. */
  #awaitAbandoned(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      if (this.#abandoned === undefined) return;
      while (this.#abandoned.ended === undefined) yield* this.#worker.wakeup.await;
      this.#decisions.decide(() => this.#parts.workers.markAbandonedEnded());
    });
  }

  /** Waits in real time, reading the thread's reports, until `isDone()` or for `millis`. */
  #waitUntil(millis: number, isDone: () => boolean): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const decisions = this.#decisions, worker = this.#worker;
      let hasExpired = false;
      const expire = (): void => {
        hasExpired = true;
        worker.wakeup.signal();
      };
      const cancel = millis < Infinity ? graceTimer(millis, expire) : undefined;
      for (;;) {
        decisions.decide(() => decisions.dispatcher.readReports(worker));
        if (isDone() || hasExpired) return cancel?.();
        worker.watch(0);
        yield* worker.wakeup.await;
      }
    });
  }
}
