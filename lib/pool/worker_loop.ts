/** The fiber that runs each thread. */
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import { fork } from "../platform/effect/fibers.ts";
import { type Cancel, graceTimer, realTimer } from "../platform/time/timers.ts";
import { summary } from "../runner/outcome.ts";
import type { Thread } from "../thread/thread.ts";
import { decide } from "./decisions.ts";
import { afterHooks, readReports, watch } from "./dispatcher.ts";
import type { Parts } from "./parts.ts";
import { brokeDown, check, processWorkerExit, startFailed, type ThreadExit } from "./recovery.ts";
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
export function runWorkers(parts: Parts, scope: Scope.Scope): void {
  parts.workers.onAdded((worker) => Fiber.runIn(fork(parts.context, runWorker(parts, worker)), scope));
}

/** Owns one thread from start to end. */
const runWorker = Effect.fnUntraced(function* (parts: Parts, worker: Worker) {
  const serving = Effect.catchCause(
    serve(parts, worker),
    (cause) => Effect.sync(() => decide(parts, () => brokeDown(parts, worker, cause))),
  );
  let abandoned: Thread | undefined;
  const end = Effect.fnUntraced(function* (thread: Thread | undefined) {
    const exit = thread === undefined ? "left" : yield* endThread(parts, worker, thread), { hooks } = worker;
    if (exit === "abandoned") abandoned = thread;
    decide(parts, () => processWorkerExit(parts, worker, exit));
    for (hooks.run(); !hooks.areDone; hooks.run()) yield* worker.wakeup.await;
    decide(parts, () => parts.workers.remove(worker));
  });
  yield* Effect.acquireUseRelease(start(parts, worker), () => serving, end);
  if (abandoned === undefined) return;
  // It may end after all. Closing the pool interrupts this wait.
  while (abandoned.ended === undefined) yield* worker.wakeup.await;
  decide(parts, () => parts.workers.markAbandonedEnded());
});

/**
 * Each round waits for the thread or an alarm, then reads a batch of reports. That settles their futures and, if the
 * thread has parked, gets it a task, lets it idle or retires it. The hooks that fall due come last.
 */
function serve(parts: Parts, worker: Worker): Effect.Effect<void> {
  const { hooks } = worker;
  let cancelPause: Cancel | undefined;
  const wait = Effect.suspend(() => {
    if (hooks.areFarBehind) cancelPause = realTimer(STUCK_HOOK_MILLIS, () => watch(parts, worker));
    else watch(parts, worker);
    return worker.wakeup.await;
  });
  const catchUp = (): void => {
    readReports(parts, worker);
    check(parts, worker);
    if (worker.isInHooks && !worker.isLeaving && hooks.areDone) afterHooks(parts, worker);
  };
  const round = Effect.map(wait, () => {
    cancelPause?.();
    // A hook's end wakes the fiber too, and leaves the reports alone while many more hooks are behind.
    if (!hooks.areFarBehind || hooks.isOneRunning || worker.hasAlarm) decide(parts, catchUp);
    hooks.run();
  });
  return Effect.whileLoop({ while: () => !worker.isLeaving, body: () => round, step() {} });
}

/** Starts the thread when its turn comes, unless the worker has been retired by then. */
const start = Effect.fnUntraced(function* (parts: Parts, worker: Worker) {
  const { settings, threads, workers, backlog, context } = parts;
  if (workers.starts.remaining > 0) yield* waitUntil(parts, worker, workers.starts.remaining, () => worker.isLeaving);
  if (threads.turnToStart) yield* threads.turnToStart;
  if (worker.isLeaving) return undefined;
  try {
    const thread = threads.start({
      name: worker.name,
      threadData: settings.threadData,
      window: backlog.common.window?.accessFor(worker.id),
      taskLimit: settings.maxTasksPerThread,
      startTimeout: settings.startTimeout,
      context,
      wake: worker.wakeup.signal,
    });
    decide(parts, () => workers.attach(worker, thread));
    return thread;
  } catch (error) {
    decide(parts, () => startFailed(parts, worker, "dead", summary(error), error));
  }
});

/** Ends the thread: by asking if it can listen, then by force. */
const endThread = Effect.fnUntraced(function* (parts: Parts, worker: Worker, thread: Thread) {
  const { ctl, settings, telemetry } = parts, { state, wasReady, label } = worker;
  const hasEnded = (): boolean => thread.ended !== undefined;
  const wait = (millis: number, isDone = hasEnded): Effect.Effect<void> => waitUntil(parts, worker, millis, isDone);
  if (state === "retired") {
    yield* wait(Infinity, () => !thread.isServing || hasEnded() || ctl.state !== "RUNNING");
  }
  let exit: ThreadExit = "stopped";
  if (state === "condemned") {
    const stack = thread.stack === undefined ? "" : yield* Effect.promise(thread.stack);
    telemetry.log(Effect.logWarning(`Stopping thread ${label}: ${worker.blame}${stack}`));
    // Another of its runs may be loading.
    let left = LEAVE_WHILE_STARTING_MILLIS;
    do yield* wait(SELF_END_MILLIS); while (thread.memory?.isLoading && !hasEnded() && (left -= SELF_END_MILLIS) > 0);
  } else {
    thread.signal({ type: "leave" });
    yield* wait(state === "retired" && !wasReady ? LEAVE_WHILE_STARTING_MILLIS : LEAVE_MILLIS);
    if (thread.isLeaving) yield* wait(settings.cleanupGrace);
    if (hasEnded()) exit = "left";
    else telemetry.log(Effect.logWarning(`Stopping thread ${label}: it did not leave when asked`));
  }
  if (!hasEnded()) thread.stop();
  yield* wait(LEAVE_MILLIS + thread.stopMillis);
  thread.close();
  return hasEnded() ? exit : "abandoned";
});

/** Waits in real time, reading the thread's reports, until `isDone()` or for `millis`. */
const waitUntil = Effect.fnUntraced(function* (parts: Parts, worker: Worker, millis: number, isDone: () => boolean) {
  let hasExpired = false;
  const expire = (): void => {
    hasExpired = true;
    worker.wakeup.signal();
  };
  const cancel = millis < Infinity ? graceTimer(millis, expire) : undefined;
  for (;;) {
    decide(parts, () => readReports(parts, worker));
    if (isDone() || hasExpired) return cancel?.();
    worker.watch(0);
    yield* worker.wakeup.await;
  }
});
