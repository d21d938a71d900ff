/** Acquiring and releasing a worker's thread. */
import { setImmediate } from "node:timers";
import * as Effect from "effect/Effect";
import { MAX_CLAIMANTS } from "../channel/window.ts";
import { hostRunner, InlineThread } from "../thread/inline_thread.ts";
import { summary } from "../thread/outcome.ts";
import type { ThreadSpec } from "../thread/thread.ts";
import { WorkerThread } from "../thread/worker_thread.ts";
import type { Pool } from "./core.ts";
import { backOff, limitStart, startFailed } from "./recovery.ts";
import { readReports } from "./reports.ts";
import { realTimer } from "./timers.ts";
import type { Worker } from "./worker.ts";

/** How long a thread may take to see the order to leave, and to go once it has been stopped. */
const LEAVE_MILLIS = 1000;
/** The same for one that is still starting, since stopping it while it loads could panic the process. */
const LEAVE_WHILE_STARTING_MILLIS = 3000;

/** Making a Worker blocks the host for tens of milliseconds, so all pools together make one per turn of the event loop. */
let lastTurn: Promise<unknown> = Promise.resolve();
const turnToStart = Effect.promise(() => lastTurn = lastTurn.then(() => new Promise((done) => setImmediate(done))));

/** Waits in real time, reading the thread's reports, until `done()` or for `millis`. Gives `done()`. */
const waitUntil = Effect.fnUntraced(function* (pool: Pool, worker: Worker, millis: number, done: () => boolean) {
  let expired = false;
  const cancel = realTimer(millis, () => {
    expired = true;
    worker.wakeup.signal();
  });
  for (;;) {
    pool.ctl.decide(() => readReports(pool, worker));
    if (done() || expired) break;
    worker.thread?.watch(1);
    yield* worker.wakeup.await;
  }
  cancel();
  return done();
});

/** Starts a worker's thread when its turn comes, unless the worker has been retired by then. */
export const startThread: (pool: Pool, worker: Worker, wake: () => void) => Effect.Effect<void> = Effect.fnUntraced(
  function* (pool: Pool, worker: Worker, wake: () => void) {
    const { spawn } = pool.factory, { threadData, maxTasksPerThread } = pool.fixtures, { window } = pool.backlog;
    if (backOff(pool) > 0) yield* waitUntil(pool, worker, backOff(pool), () => worker.isLeaving);
    if (spawn !== "inline") yield* turnToStart;
    if (worker.isLeaving) return;
    const spec: ThreadSpec = {
      name: worker.name,
      threadData,
      window: window && worker.id < MAX_CLAIMANTS ? { buffer: window.buffer, claimant: worker.id } : undefined,
      taskLimit: maxTasksPerThread,
      wake,
    };
    try {
      const thread = spawn === "inline"
        ? new InlineThread(spec, hostRunner(threadData, pool.context))
        : new WorkerThread(spec, spawn);
      pool.addresses.forEach((address) => thread.introduce(address!));
      worker.thread = thread;
      limitStart(pool, worker);
    } catch (error) {
      pool.ctl.decide(() => startFailed(pool, worker, "dead", summary(error), error));
    }
  },
);

/** How a thread went, or did not. */
export type Departure = "left" | "stopped" | "abandoned";

/** Ends a worker's thread: by asking if it can listen, then by force. */
export const endThread: (pool: Pool, worker: Worker) => Effect.Effect<Departure> = Effect.fnUntraced(
  function* (pool: Pool, worker: Worker) {
    const { thread, state } = worker;
    if (thread === undefined) return "left";
    const endsWithin = (millis: number): Effect.Effect<boolean> =>
      waitUntil(pool, worker, millis, () => thread.ended !== undefined);

    let left = false;
    if (state !== "condemned") {
      thread.leave();
      left = yield* endsWithin(state === "retired" && !worker.wasReady ? LEAVE_WHILE_STARTING_MILLIS : LEAVE_MILLIS);
      if (!left && thread.answered) left = yield* endsWithin(pool.fixtures.cleanupGrace);
      if (!left) {
        pool.log(Effect.logWarning(`Stopping thread ${worker.label}: it did not leave when asked`));
        thread.stop();
      }
    }
    const stopped = !left && (yield* endsWithin(LEAVE_MILLIS));
    thread.close();
    return left ? "left" : stopped ? "stopped" : "abandoned";
  },
);
