import { assertEquals } from "@std/assert";
import { Effect, Exit } from "effect";
import { type Future, type Task, TaskRejected, type Verdict, WorkQueue } from "@spindle/executor";
import { FAIL } from "../support/board.ts";
import { runScoped, until, wait } from "../support/harness.ts";
import { tasks } from "../support/tasks.ts";

type Step = { op: string; id: number; n: number; priority: number; outcome: string; state: string };
export type Scenario = {
  config: { core: number; max: number; queue: keyof typeof WorkQueue; capacity: number; policy: Verdict };
  steps: Array<Step>;
};

const idsOf = (list: ReadonlyArray<Task>) => list.map((task) => task.input as number);

/** Plays a recorded scenario on real threads, and compares the settled pool with Java's after each step. */
export const replay = ({ config, steps }: Scenario) =>
  runScoped(function* ({ board, makePool }) {
    const queue = config.queue === "bounded"
      ? WorkQueue.bounded(config.capacity)
      : WorkQueue[config.queue as "priority"]();
    const pool = yield* makePool({ coreSize: config.core, maxSize: config.max, rejection: config.policy, queue });
    const futures = new Map<number, Future<string>>();

    function* submit({ id, priority }: Step) {
      const before = idsOf(yield* pool.queued);
      const submitted = yield* Effect.result(pool.submit(tasks.gated(id), { priority }));
      if (submitted._tag === "Failure") {
        const silentInJava = (submitted.failure as TaskRejected).reason === "shutdown" && config.policy !== "abort";
        return { outcome: silentInJava ? "discarded" : "rejected" };
      }
      const future = submitted.success, status = yield* future.status;
      futures.set(id, future);
      if (status === "succeeded") return { outcome: (yield* future.await) === "caller" ? "ranOnCaller" : "ran" };
      if (status === "failed") return { outcome: ((yield* Effect.flip(future.await)) as TaskRejected).reason };
      for (const old of before) {
        if ((yield* futures.get(old)!.status) !== "failed") continue;
        const error = yield* Effect.flip(futures.get(old)!.await);
        if (error instanceof TaskRejected && error.reason === "evicted") return { outcome: "accepted", evicted: old };
      }
      return { outcome: "accepted" };
    }

    function* apply(step: Step) {
      const { op, id, n } = step, future = futures.get(id)!;
      switch (op) {
        case "submit":
          return yield* submit(step);
        case "finish":
        case "fail":
          board.open(id, op === "fail" ? FAIL : undefined);
          return assertEquals(Exit.isFailure(yield* Effect.exit(future.await)), op === "fail");
        case "interrupt":
          assertEquals(yield* future.cancel(), true);
          return void (yield* wait(board.exited(id)));
        case "cancel":
          return assertEquals(yield* future.cancel({ interrupt: false }), true);
        case "prestartCore":
          return { started: Number(yield* pool.prestartCoreThread) };
        case "prestartAll":
          return { started: yield* pool.prestartAllCoreThreads };
        case "setCore":
        case "setMax": {
          const done = yield* Effect.isSuccess(pool.reconfigure(op === "setCore" ? { coreSize: n } : { maxSize: n }));
          return { outcome: done ? "ok" : "illegalArgument" };
        }
        case "shutdown":
          return yield* pool.shutdown;
        default: {
          const returned = idsOf(yield* pool.shutdownNow);
          yield* pool.awaitTermination;
          return { returned };
        }
      }
    }

    const observe = Effect.gen(function* () {
      const running = [...futures.keys()].filter((id) => board.entries(id) > board.exits(id));
      return { running, stats: yield* pool.stats, queued: idsOf(yield* pool.queued) };
    });
    // Nothing more can happen: each busy thread is at a gate, none could take a task, and no tidying is left.
    const settled = until(observe, ({ running, stats: { activeCount, poolSize, queueSize, state } }) =>
      activeCount === running.length && (queueSize === 0 || activeCount === poolSize) &&
      (poolSize > 0 || state === "RUNNING" || state === "TERMINATED"));

    for (const [index, step] of steps.entries()) {
      const result = yield* apply(step);
      const { running, queued, stats: { state, poolSize, largestPoolSize } } = yield* settled;
      const inputs = Object.entries(step).filter(([key]) =>
        ["op", "id", "n", "priority"].includes(key)
      );
      const actual = {
        ...Object.fromEntries(inputs),
        outcome: "ok",
        ...result,
        state: state === "RUNNING" ? "running" : state === "TERMINATED" ? "terminated" : "shuttingDown",
        poolSize,
        largestPoolSize,
        running,
        queued,
      };
      assertEquals<unknown>(actual, step, `step ${index} with ${JSON.stringify(config)}`);
    }
    for (const id of futures.keys()) assertEquals(board.entries(id) <= 1, true, `task ${id} ran twice`);
  });
