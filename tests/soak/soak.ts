import { assert, assertEquals } from "@std/assert";
import { Cause, Effect, Exit, Layer, Logger } from "effect";
import { Executors, type Future, type QueuedTask, share, ThreadPool, type Verdict, WorkQueue } from "@spindle/executor";
import { Random } from "../support/random.ts";
import { type BEHAVIOURS, tasks } from "./tasks.ts";

type Behaviour = typeof BEHAVIOURS[number];

const SUBMITTERS = 16;
const POLICIES: Array<Verdict> = ["wait", "wait", "wait", "wait", "abort", "discard", "discardOldest", "callerRuns"];

function setQueue(): WorkQueue {
  const entries = new Set<QueuedTask>(), peek = () => entries.values().next().value;
  return {
    capacity: 200,
    get size() {
      return entries.size;
    },
    offer: (entry) => entries.size < 200 && entries.add(entry).size > 0,
    peek,
    poll: (entry = peek()) => entry && entries.delete(entry) ? entry : undefined,
    remove: (entry) => entries.delete(entry),
    [Symbol.iterator]: () => entries.values(),
  };
}

export const QUEUES = {
  unbounded: WorkQueue.unbounded(),
  bounded: WorkQueue.bounded(200),
  synchronous: WorkQueue.synchronous(),
  priority: WorkQueue.priority({ capacity: 200 }),
  custom: Layer.sync(WorkQueue, setQueue),
};

/** What a task may end in, beyond being rejected, cancelled or timed out when that was asked for. */
const OWN_FAILURE: Partial<Record<Behaviour, string>> = {
  throws: "TaskThrew",
  exits: "ThreadCrashed",
  crashes: "ThreadCrashed",
};

/** Runs `total` tasks amid every kind of trouble, and checks each one's end against the tally. */
export function soak(queue: keyof typeof QUEUES, seed: number, total: number) {
  const tally = new Uint8Array(new SharedArrayBuffer(total)), mustNotRun: Array<number> = [], random = new Random(seed);
  // Each of these costs a thread, so there are a few dozen in a large run and a few in a small one.
  const fatal = Math.sqrt(total) / 15 / total;
  let next = 0, settled = 0;

  const pickBehaviour = (): Behaviour =>
    random.chance(fatal)
      ? random.pick(["spins", "exits", "crashes"])
      : random.chance(0.002)
      ? random.pick(["waits", "large"])
      : random.chance(0.1)
      ? random.pick(["async", "async", "throws"])
      : "quick";

  let shared = share(new Uint8Array(20_000)), buffer = new SharedArrayBuffer(8);
  function pickBallast() {
    if (random.chance(0.02)) {
      shared[Symbol.dispose]();
      [shared, buffer] = [share(new Uint8Array(20_000)), new SharedArrayBuffer(8)];
    }
    return random.chance(0.1) ? new Uint8Array(20_000) : random.pick([shared, buffer]);
  }

  function check(id: number, behaviour: Behaviour, asked: Array<string>, exit: Exit.Exit<unknown, unknown>) {
    settled++;
    if (Exit.isSuccess(exit)) return assertEquals([Number(exit.value), tally[id]], [id, 1]);
    const error = Cause.squash(exit.cause) as { _tag: string; phase?: string };
    assert(
      ["TaskRejected", OWN_FAILURE[behaviour], ...asked].includes(error._tag),
      `task ${id} (${behaviour}): ${error}`,
    );
    if (error._tag === "TaskRejected" || error.phase === "queued") mustNotRun.push(id);
    else if (error._tag === OWN_FAILURE[behaviour]) assertEquals(tally[id], 1, `task ${id} was blamed but never ran`);
  }

  const round = (pool: ThreadPool) =>
    Effect.gen(function* () {
      const submissions: Array<{ id: number; behaviour: Behaviour; asked: Array<string>; future: Future<unknown> }> =
        [];
      for (let left = 1 + random.below(60); left > 0 && next < total; left--) {
        const id = next++, behaviour = pickBehaviour(), endless = behaviour === "waits" || behaviour === "spins";
        const timeout = endless || random.chance(0.01) ? random.below(3) : undefined;
        const queueTimeout = random.chance(0.01) ? random.below(3) : undefined;
        const deadline = random.chance(0.01) ? random.below(3) : undefined;
        const signal = random.chance(0.005) ? AbortSignal.timeout(random.below(3)) : undefined;
        const asked = [
          (timeout ?? queueTimeout ?? deadline) === undefined ? [] : "TaskTimedOut",
          signal ? "TaskCancelled" : [],
        ].flat();
        const task = tasks.act({ id, behaviour, ...random.chance(0.02) && { ballast: pickBallast() } });
        const submitted = yield* Effect.exit(
          pool.submit(task, { priority: random.below(4), timeout, queueTimeout, deadline, signal }),
        );
        if (Exit.isSuccess(submitted)) submissions.push({ id, behaviour, asked, future: submitted.value });
        else check(id, behaviour, asked, submitted);
      }
      for (const { future, asked } of submissions) {
        if (random.chance(0.05) && (yield* future.cancel({ interrupt: random.chance(0.8) }))) {
          asked.push("TaskCancelled");
        }
      }
      for (const { id, future, asked } of submissions) {
        if (!random.chance(0.02) || !(yield* future.cancel({ ifQueued: true }))) continue;
        asked.push("TaskCancelled");
        mustNotRun.push(id);
      }
      if (random.chance(0.02)) {
        const ids = Array.from({ length: Math.min(random.below(500), total - next) }, () => next++);
        const all = ids.map((id) => tasks.act({ id, behaviour: "quick" }));
        const exits = yield* pool.invokeAll(all, { deadline: random.below(4) });
        exits.forEach((exit, i) => check(ids[i], "quick", ["TaskTimedOut"], exit));
      }
      if (random.chance(0.01)) yield* pool.reconfigure({ rejection: random.pick(POLICIES) });
      if (random.chance(30 * fatal)) {
        const coreSize = random.below(3);
        yield* pool.reconfigure({ coreSize, maxSize: coreSize + 1 + random.below(2) });
      }
      for (const { id, behaviour, asked, future } of submissions) {
        check(id, behaviour, asked, yield* Effect.exit(future.await));
      }
    });

  const program = Effect.gen(function* () {
    const pool = yield* ThreadPool;
    const submitter = Effect.whileLoop({ while: () => next < total, body: () => round(pool), step() {} });
    yield* Effect.all(Array.from({ length: SUBMITTERS }, () => submitter), { concurrency: "unbounded" });
    yield* pool.shutdown;
    yield* pool.awaitTermination;
    const stats = yield* pool.stats;
    assertEquals([settled, stats.succeeded + stats.failed + stats.cancelled + stats.rejected], [total, total]);
    assertEquals(tally.findIndex((runs) => runs > 1), -1, "a task ran twice");
    assertEquals(mustNotRun.filter((id) => tally[id] > 0), [], "tasks ran that were refused");
    return stats;
  });
  const options = {
    queue: QUEUES[queue],
    threadData: tally,
    rejection: "wait",
    interruptGrace: 100,
    keepAlive: 200,
  } as const;
  return program.pipe(
    Effect.provide(Executors.fixed(2, options)),
    Effect.provide(Logger.layer([])),
    Effect.timeoutOrElse({
      duration: 30_000 + total / 2,
      orElse: () => Effect.die(`Only ${settled} of ${next} futures settled`),
    }),
    Effect.runPromise,
  );
}
