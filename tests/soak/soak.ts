import { assert, assertEquals } from "@std/assert";
import { Cause, Effect, Exit, Layer, Logger } from "effect";
import {
  Executors,
  type Future,
  type PoolStats,
  type QueuedTask,
  share,
  ThreadPool,
  type Verdict,
  WorkQueue,
} from "@spindle/executor";
import { Random } from "../support/random.ts";
import { Pipelines } from "./pipelines.ts";
import { Residents } from "./residents.ts";
import { type Behaviour, type Records, tasks, TREE_NODES } from "./tasks.ts";

const SUBMITTERS = 16, VALUES = 24, TREES_PER_TASK = 0.004;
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

const lostThreads = (stats: PoolStats) => stats.crashedThreads + stats.stoppedThreads + stats.abandonedThreads;

/** Runs `total` tasks amid every kind of trouble, and checks each one's end against the tally. */
export function soak(queue: keyof typeof QUEUES, seed: number, total: number) {
  const tally = new Uint8Array(new SharedArrayBuffer(total)), mustNotRun: Array<number> = [], random = new Random(seed);
  // Each of these costs a thread, so there are a few dozen in a large run and a few in a small one.
  const fatal = Math.sqrt(total) / 15 / total;
  const mostTrees = Math.ceil(2 * TREES_PER_TASK * total) + 10;
  const records: Records = {
    runs: tally,
    places: new Int32Array(new SharedArrayBuffer(4 * (total + 1))),
    nodeRuns: new Uint8Array(new SharedArrayBuffer(mostTrees * TREE_NODES)),
    alive: new Int32Array(new SharedArrayBuffer(4 * mostTrees)),
    turns: new Int32Array(new SharedArrayBuffer(4 * (VALUES + 1))),
  };
  /** For each tree, how many of its nodes had run when its root was said to have stopped. */
  const runsAtStop = new Map<number, number>();
  const runsOf = (tree: number) =>
    records.nodeRuns.subarray(tree * TREE_NODES, (tree + 1) * TREE_NODES).reduce((a, b) => a + b);
  const pipelines = new Pipelines(random), residents = new Residents(random);
  let next = 0, settled = 0, trees = 0, places = 0, isShared = false, hasCancelled = false, lostBystanders = 0;

  const pickBehaviour = (): Behaviour =>
    random.chance(fatal)
      ? random.pick(["spins", "exits", "crashes"])
      : random.chance(0.002)
      ? random.pick(["waits", "large"])
      : random.chance(0.1)
      ? random.pick(["async", "async", "async", "throws", "throws", "sleeps"])
      : "quick";

  let shared = share(new Uint8Array(260_000)), buffer = new SharedArrayBuffer(8);
  function pickBallast() {
    if (random.chance(0.02)) {
      shared[Symbol.dispose]();
      [shared, buffer] = [share(new Uint8Array(260_000)), new SharedArrayBuffer(8)];
    }
    return random.chance(0.1) ? new Uint8Array(260_000) : random.pick([shared, buffer]);
  }

  function check(id: number, behaviour: Behaviour, asked: Array<string>, exit: Exit.Exit<unknown, unknown>) {
    settled++;
    if (Exit.isSuccess(exit)) return assertEquals([Number(exit.value), tally[id]], [id, 1]);
    const error = Cause.squash(exit.cause) as { _tag: string; phase?: string };
    if (pipelines.isIntruder(error)) return;
    // A thread that holds several tasks takes them all with it.
    if (error._tag === "ThreadCrashed" && OWN_FAILURE[behaviour] !== error._tag && isShared) {
      return void lostBystanders++;
    }
    assert(
      ["TaskRejected", OWN_FAILURE[behaviour], ...asked].includes(error._tag),
      `task ${id} (${behaviour}): ${error}`,
    );
    if (error._tag === "TaskRejected" || error.phase === "queued") mustNotRun.push(id);
    else if (error._tag === OWN_FAILURE[behaviour]) assertEquals(tally[id], 1, `task ${id} was blamed but never ran`);
  }

  function nextInPipeline() {
    if (next === total) return undefined;
    const id = next++, behaviour = pickBehaviour(), task = tasks.act({ id, behaviour, spell: pipelines.spell });
    return { id, task, check: (exit: Exit.Exit<unknown, unknown>) => check(id, behaviour, ["TaskTimedOut"], exit) };
  }

  const round = (pool: ThreadPool) =>
    Effect.gen(function* () {
      const submissions: Array<
        { id: number; behaviour: Behaviour; asked: Array<string>; future: Future<unknown>; tree?: number; lost: number }
      > = [];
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
        // Trees have more than their share of trouble, which a subtask passes on as a throw.
        const tree = trees < mostTrees &&
            random.chance(OWN_FAILURE[behaviour] === "ThreadCrashed" || endless ? 0.3 : TREES_PER_TASK)
          ? trees++
          : undefined;
        if (tree !== undefined && OWN_FAILURE[behaviour] === "ThreadCrashed") asked.push("TaskThrew");
        const affinity = random.chance(0.2) ? random.below(VALUES) : undefined;
        // An input is read in the same step as it is submitted.
        const turn = affinity === undefined ? undefined : {
          value: affinity,
          get place() {
            return ++places;
          },
        };
        const lost = tree === undefined ? 0 : lostThreads(yield* pool.stats);
        const task = tasks.act({
          id,
          behaviour,
          turn,
          tree,
          spell: pipelines.spell,
          ...random.chance(0.02) && { ballast: pickBallast() },
        });
        const submitted = yield* Effect.exit(
          pool.submit(task, { priority: random.below(4), timeout, queueTimeout, deadline, signal, affinity }),
        );
        if (Exit.isSuccess(submitted)) submissions.push({ id, behaviour, asked, future: submitted.value, tree, lost });
        else check(id, behaviour, asked, submitted);
      }
      for (const { future, asked } of submissions) {
        // Without a queue, few tasks are still there to be cancelled.
        if ((!hasCancelled || random.chance(0.05)) && (yield* future.cancel({ interrupt: random.chance(0.8) }))) {
          hasCancelled = true;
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
      if (pipelines.isDue(0.03)) yield* pipelines.run(pool, nextInPipeline);
      if (residents.isDue(0.1)) yield* residents.run(pool);
      if (random.chance(0.01)) yield* pool.reconfigure({ rejection: random.pick(POLICIES) });
      if (random.chance(30 * fatal)) {
        const coreSize = random.below(3);
        yield* pool.reconfigure({ coreSize, maxSize: coreSize + 1 + random.below(2) });
      }
      if (random.chance(0.003)) {
        const concurrency = random.pick([1, 2, 16]);
        isShared ||= concurrency > 1;
        yield* pipelines.setConcurrency(pool, concurrency);
      }
      for (const { id, behaviour, asked, future, tree, lost } of submissions) {
        const exit = yield* Effect.exit(future.await);
        if (tree !== undefined) {
          yield* future.stopped!();
          const alive = records.alive[tree], hasLostThread = lostThreads(yield* pool.stats) > lost;
          // A node that was lost with its thread never says that it has ended.
          assert(alive === 0 || hasLostThread, `${alive} subtasks outlived task ${id}`);
          runsAtStop.set(tree, runsOf(tree));
          if (hasLostThread) asked.push("TaskThrew", "ThreadCrashed");
        }
        check(id, behaviour, asked, exit);
      }
    });

  const program = Effect.gen(function* () {
    const pool = yield* ThreadPool;
    const submitter = Effect.whileLoop({ while: () => next < total, body: () => round(pool), step() {} });
    yield* Effect.all(Array.from({ length: SUBMITTERS }, () => submitter), { concurrency: "unbounded" });
    yield* pool.shutdown;
    yield* pool.awaitTermination;
    const stats = yield* pool.stats;
    assertEquals([settled, stats.succeeded + stats.failed + stats.cancelled + stats.rejected], [
      total,
      total + pipelines.streams + residents.tasks,
    ]);
    residents.check();
    pipelines.check((id) => records.places[id] || undefined);
    assertEquals(tally.findIndex((runs) => runs > 1), -1, "a task ran twice");
    assertEquals(mustNotRun.filter((id) => tally[id] > 0), [], "tasks ran that were refused");
    assertEquals(records.nodeRuns.findIndex((runs) => runs > 1), -1, "a subtask ran twice");
    assertEquals(
      [...runsAtStop].filter(([tree, runs]) => runsOf(tree) !== runs),
      [],
      "subtasks began after their root",
    );
    assertEquals(records.turns[VALUES], 0, "tasks with equal affinity began out of turn");
    assert(lostBystanders <= 16 * lostThreads(stats), `${lostBystanders} tasks were lost with the threads of others`);
    return { ...stats, streams: pipelines.streams, wholeStreams: pipelines.whole, lostActors: residents.lost };
  });
  const options = {
    queue: QUEUES[queue],
    threadData: records,
    rejection: "wait",
    interruptGrace: 100,
    cleanupGrace: 300,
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
