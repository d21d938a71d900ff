import { assert, assertEquals } from "@std/assert";
import { Cause, Effect, Exit, Layer, Logger } from "effect";
import { Executors, ThreadFactory, ThreadPool } from "@spindle/executor";
import { temporaryFolder } from "../support/process.ts";
import { Random } from "../support/random.ts";
import { Pipelines } from "./pipelines.ts";
import { type Behaviour, tasks } from "./process_tasks.ts";
import { Residents } from "./residents.ts";
import { QUEUES } from "./soak.ts";

const SUBMITTERS = 8, MOST_SLOTS = 8;

/** Runs `total` tasks on processes that are killed at random, and checks each one's end against the log of runs. */
export async function soakProcesses(queue: keyof typeof QUEUES, seed: number, total: number) {
  using folder = temporaryFolder();
  const log = `${folder.path}/runs`, random = new Random(seed), fatal = Math.sqrt(total) / 15 / total;
  const mustRun: Array<number> = [], mustNotRun: Array<number> = [], killed = new Set<number>();
  const pipelines = new Pipelines(random), residents = new Residents(random);
  let next = 0, settled = 0, crashed = 0;
  Deno.createSync(log).close();

  const pickBehaviour = (): Behaviour =>
    random.chance(fatal / 2)
      ? random.pick(["spins", "exits"])
      : random.chance(0.01)
      ? random.pick(["sleeps", "sleeps", "large", "forks"])
      : "quick";

  function check(id: number, behaviour: Behaviour, exit: Exit.Exit<unknown, unknown>) {
    settled++;
    if (Exit.isSuccess(exit)) {
      const answer = exit.value as { id: number; pid: number };
      assertEquals(answer.id, id);
      return void mustRun.push(id);
    }
    const error = Cause.squash(exit.cause) as { _tag: string; phase?: string };
    if (pipelines.isIntruder(error)) return;
    const isLost = error._tag === "ThreadCrashed" || (error._tag === "TaskThrew" && behaviour === "forks");
    assert(isLost || ["TaskCancelled", "TaskTimedOut", "StartFailed"].includes(error._tag), `task ${id}: ${error}`);
    if (isLost) crashed++;
    if (error.phase === "queued" || error._tag === "StartFailed") mustNotRun.push(id);
  }

  /** Asks for a process id just before, so that it is still a child's. */
  const killOne = (pool: ThreadPool) =>
    Effect.gen(function* () {
      const id = next++, exit = yield* Effect.exit(pool.run(tasks.act({ id, behaviour: "quick" })));
      check(id, "quick", exit);
      const pid = Exit.isSuccess(exit) ? (exit.value as { pid: number }).pid : undefined;
      if (pid === undefined || killed.has(pid)) return;
      killed.add(pid);
      yield* Effect.ignore(Effect.try(() => Deno.kill(pid, "SIGKILL")));
    });

  function nextInPipeline() {
    if (next === total) return undefined;
    const id = next++, behaviour = pickBehaviour(), task = tasks.act({ id, behaviour, spell: pipelines.spell });
    return { id, task, check: (exit: Exit.Exit<unknown, unknown>) => check(id, behaviour, exit) };
  }

  const round = (pool: ThreadPool) =>
    Effect.gen(function* () {
      const submissions = [], size = 1 + random.below(200);
      for (let left = size; left > 0 && next < total; left--) {
        const id = next++,
          behaviour = pickBehaviour(),
          rarely = () => random.chance(0.005) ? random.below(3) : undefined;
        const options = {
          timeout: behaviour === "spins" ? 1 : rarely(),
          deadline: rarely(),
          queueTimeout: rarely(),
          affinity: rarely(),
          priority: random.below(4),
        };
        submissions.push({
          id,
          behaviour,
          future: yield* pool.submit(tasks.act({ id, behaviour, spell: pipelines.spell }), options),
        });
      }
      for (const { id, future } of submissions) {
        if (random.chance(0.01)) yield* future.cancel();
        else if (random.chance(0.02) && (yield* future.cancel({ ifQueued: true }))) mustNotRun.push(id);
      }
      if (next < total && (killed.size === 0 || random.chance(size * fatal))) yield* killOne(pool);
      if (pipelines.isDue(0.1)) yield* pipelines.run(pool, nextInPipeline);
      if (residents.isDue(0.1)) yield* residents.run(pool);
      if (random.chance(0.01)) yield* pipelines.setConcurrency(pool, random.pick([1, 1, 1, MOST_SLOTS]));
      for (const { id, behaviour, future } of submissions) check(id, behaviour, yield* Effect.exit(future.await));
    });

  const options = {
    queue: QUEUES[queue],
    threadData: log,
    rejection: "wait",
    interruptGrace: 100,
    cleanupGrace: 300,
  } as const;
  const stats = await ThreadPool.use(Effect.fnUntraced(function* (pool) {
    const submitter = Effect.whileLoop({ while: () => next < total, body: () => round(pool), step() {} });
    yield* Effect.all(Array.from({ length: SUBMITTERS }, () => submitter), { concurrency: "unbounded" });
    yield* Effect.andThen(pool.shutdown, pool.awaitTermination);
    return yield* pool.stats;
  })).pipe(
    Effect.provide(Layer.provide(Executors.fixed(2, options), ThreadFactory.process())),
    Effect.provide(Logger.layer([])),
    Effect.timeoutOrElse({
      duration: 60_000 + total,
      orElse: () => Effect.die(`Only ${settled} of ${next} futures settled`),
    }),
    Effect.runPromise,
  );

  const runs = new Int32Array(Deno.readFileSync(log).buffer), ran = new Set(runs);
  assertEquals([settled, stats.succeeded + stats.failed + stats.cancelled + stats.rejected], [
    total,
    total + pipelines.streams + residents.tasks,
  ]);
  const places = new Map(Array.from(runs, (id, place) => [id, place]));
  residents.check();
  pipelines.check((id) => places.get(id));
  assertEquals(runs.length, ran.size, "a task ran twice");
  assertEquals([mustRun.filter((id) => !ran.has(id)), mustNotRun.filter((id) => ran.has(id))], [[], []]);
  assert(
    killed.size > 0 && crashed <= 2 * MOST_SLOTS * (stats.crashedThreads + stats.stoppedThreads),
    `${crashed} crashed`,
  );
  return {
    ...stats,
    kills: killed.size,
    streams: pipelines.streams,
    wholeStreams: pipelines.whole,
    lostActors: residents.lost,
  };
}
