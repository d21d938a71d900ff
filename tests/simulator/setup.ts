// The pool that a seed picks, and the features that it is used with.
import { Effect, Layer } from "effect";
import { type PoolOptions, type QueuedTask, type Verdict, WorkQueue } from "@spindle/executor";
import { current } from "./tasks.ts";
import type { Troubles } from "./thread.ts";
import { world } from "./world.ts";

/** How likely each is to be used by a seed. A fault shows soonest where few features hide it. */
const FEATURES = {
  concurrency: 0.4,
  affinity: 0.3,
  maps: 0.3,
  streams: 0.25,
  subtasks: 0.25,
  actors: 0.3,
  callbacks: 0.2,
  loops: 0.1,
  looking: 0.2,
  shares: 0.2,
  codecs: 0.2,
  largeInputs: 0.1,
  broadcasts: 0.2,
  beforeExecute: 0.15,
  afterExecute: 0.2,
  limits: 0.5,
  cancelling: 0.4,
  resizing: 0.3,
  recycling: 0.15,
  shutdown: 0.3,
  crashes: 0.25,
  runaways: 0.3,
  blocks: 0.2,
  failedStarts: 0.15,
  missedStops: 0.1,
  inline: 0.05,
  browser: 0.25,
  isolation: 0.4,
};
const VERDICTS: Array<Verdict> = ["wait", "wait", "abort", "discard", "discardOldest", "callerRuns"];

/** Longer than any seed lasts, so that no grace can hide a deadlock. */
const ENDLESS = 1e9;

export type Setup = ReturnType<typeof pickSetup>;

function customQueue(capacity: number): WorkQueue {
  const entries = new Set<QueuedTask>(), peek = () => entries.values().next().value;
  return {
    capacity,
    get size() {
      return entries.size;
    },
    offer(entry) {
      return entries.size < this.capacity && entries.add(entry).size > 0;
    },
    peek,
    poll: (entry = peek()) => entry && entries.delete(entry) ? entry : undefined,
    remove: (entry) => entries.delete(entry),
    [Symbol.iterator]: () => entries.values(),
  };
}

export function pickSizes() {
  const { random } = world, coreSize = random.pick([0, 1, 1, 1, 2, 2, 3]);
  return { coreSize, maxSize: Math.max(1, coreSize + random.pick([0, 0, 1, 2])) };
}

/** A user's Effect, which may take its time. */
function usersEffect(what: string) {
  current.isUsersCode(what);
  return world.random.chance(0.3) ? Effect.sleep(world.random.next() * 3) : Effect.void;
}

export function pickSetup() {
  const { random } = world;
  const uses = Object.fromEntries(
    Object.entries(FEATURES).map(([name, chance]) => [name, random.chance(chance)]),
  ) as Record<keyof typeof FEATURES, boolean>;
  const queueName = random.pick(["unbounded", "unbounded", "bounded", "synchronous", "priority", "priority", "custom"]);
  const isBounded = queueName === "bounded" || queueName === "custom" ||
    (queueName === "priority" && random.chance(0.5));
  const capacity = isBounded ? 1 + random.below(4) : undefined;
  const queue = {
    unbounded: WorkQueue.unbounded,
    bounded: () => WorkQueue.bounded(capacity!),
    synchronous: WorkQueue.synchronous,
    priority: () => WorkQueue.priority({ capacity, aging: random.pick([undefined, 1, 20]) }),
    custom: () => Layer.sync(WorkQueue, () => customQueue(capacity!)),
  }[queueName]!();
  const hasCustomPolicy = random.chance(0.15), cleanupGrace = random.pick([150, ENDLESS]);
  const options: PoolOptions = {
    name: "sim",
    ...pickSizes(),
    keepAlive: random.pick([1, 5, 60_000]),
    allowCoreTimeout: random.chance(0.15),
    growth: random.chance(0.2) ? "threadsFirst" : "queueFirst",
    concurrency: uses.concurrency ? 1 + random.below(3) : 1,
    rejection: hasCustomPolicy
      ? () => Effect.as(usersEffect("a policy"), random.pick(VERDICTS))
      : random.pick(VERDICTS),
    interruptGrace: 100,
    cleanupGrace,
    startTimeout: 400,
    slowTask: uses.looking ? 50 : undefined,
    maxTasksPerThread: uses.recycling ? 1 + random.below(5) : undefined,
    beforeExecute: uses.beforeExecute ? () => usersEffect("beforeExecute") : undefined,
    afterExecute: uses.afterExecute ? () => usersEffect("afterExecute") : undefined,
  };
  const failure = uses.failedStarts ? random.pick([0.1, 0.5]) : 0;
  const troubles: Troubles = {
    failsToStart: failure,
    neverStarts: failure / 5,
    failsToLoad: failure / 5,
    missesStop: uses.missedStops ? 0.6 : 0,
  };
  return {
    uses,
    queueName,
    queue,
    capacity,
    options,
    troubles,
    isRanked: queueName === "priority",
    /** A custom policy lets later tasks pass while it thinks. */
    keepsOrder: !hasCustomPolicy,
    /** On a page with no shared memory, a thread that computes hears nothing. */
    isDeaf: uses.browser && !uses.isolation && !uses.inline,
    /** Beside other tasks, open actors or a page's transfer, only `cleanupGrace` ends a thread that is blocked for good. */
    mayBlockForGood: cleanupGrace !== ENDLESS ||
      !(uses.concurrency || uses.subtasks || uses.actors || (uses.browser && uses.largeInputs)),
  };
}
