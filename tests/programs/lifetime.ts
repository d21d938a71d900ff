// Programs whose ending, or whose output, is the thing under test.
import { delay } from "@std/async";
import process from "node:process";
import { Effect, Layer, ManagedRuntime, Stream } from "effect";
import { Executors, type Future, type Spawn, TaskScheduler, ThreadFactory, ThreadPool } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { Board } from "../support/board.ts";
import { combining } from "../support/combining.ts";
import { effects } from "../support/effect_tasks.ts";
import { tasks } from "../support/tasks.ts";
import { trouble } from "../support/trouble.ts";
import { probes } from "./probes.ts";

const board = new Board(), options = { threadData: board.words, interruptGrace: 100 };
const print = (effect: Effect.Effect<unknown, { message: string }, ThreadPool>, layer = Executors.single(options)) =>
  Effect.runPromise(Effect.provide(Effect.catch(effect, (error) => Effect.succeed(error.message)), layer)).then(
    console.log,
  );

const programs: Record<string, () => Promise<unknown>> = {
  /** Never closes its pool, whose idle thread has a keep-alive timer. */
  idle: () =>
    ManagedRuntime.make(Executors.cached()).runPromise(ThreadPool.use((pool) => pool.run(tasks.double(21)))).then(
      console.log,
    ),

  /** Never closes its pool, nor awaits the future that it keeps. */
  unawaited: async () =>
    Object.assign(globalThis, {
      future: await ManagedRuntime.make(Executors.single()).runPromise(
        ThreadPool.use((pool) => pool.submit(tasks.throwValue("overlooked"))),
      ),
    }),

  /** The same, ending with `Deno.exit`. */
  unawaitedAtExit: async () => {
    const { future } = await programs.unawaited() as { future: Future<unknown> };
    while (await Effect.runPromise(future.status) !== "failed") await delay(1);
    Deno.exit();
  },

  async descriptors() {
    const counts = [];
    for (let i = 0; i < 12; i++) {
      await using pool = createPool({ coreSize: 1 });
      await pool.run(tasks.double(1), { deadline: 10 }).catch(() => {});
      counts.push([...Deno.readDirSync("/proc/self/fd")].length);
    }
    console.log(counts[11] - counts[2]);
  },

  /** Neither finishes its stream nor closes its pool. */
  async halfRead() {
    const elements = createPool().stream(combining.slowly())[Symbol.asyncIterator]();
    await elements.next();
    await delay(100);
    for (let i = 0; i < 40; i++) await elements.next();
    console.log("read");
  },

  async logs() {
    await using pool = createPool({ coreSize: 1 });
    await pool.run(effects.log("from a handler"), { priority: 1 });
  },

  /** Waits for neither of its tasks. */
  pending: () =>
    ManagedRuntime.make(Executors.scheduled(1)).runPromise(Effect.all([
      ThreadPool.use((pool) => pool.execute(probes.printLater("accepted"))),
      TaskScheduler.use((scheduler) => scheduler.schedule(probes.printLater("scheduled"), 300)),
    ])),

  /** Prints the share of a core that the process uses after its runaway tasks were stopped. */
  runaway: () =>
    print(Effect.gen(function* () {
      const pool = yield* ThreadPool;
      for (const [id, task] of [tasks.spin, tasks.spinInRegExp, tasks.spinInConsole].entries()) {
        yield* Effect.raceFirst(pool.run<unknown, never>(task(id)), Effect.promise(() => board.entered(id)));
        yield* pool.run(tasks.double(1));
      }
      const before = process.cpuUsage();
      yield* Effect.promise(() => delay(500));
      const { user, system } = process.cpuUsage(before), { stoppedThreads } = yield* pool.stats;
      return JSON.stringify({ stoppedThreads, share: (user + system) / 500_000 });
    })),

  /** The host's stop is lost, as it is when it lands inside `console`. */
  swallowed: () =>
    print(
      Effect.gen(function* () {
        const pool = yield* ThreadPool;
        yield* Effect.raceFirst(pool.run(tasks.spinInConsole(0)), Effect.promise(() => board.entered(0)));
        yield* pool.run(tasks.double(1));
        return `stopped ${(yield* pool.stats).stoppedThreads}`;
      }),
      Executors.single(options).pipe(Layer.provide(Layer.succeed(ThreadFactory, {
        spawn: (spec) => ((ThreadFactory.defaultValue().spawn as Spawn)(spec), { terminate() {} }),
      }))),
    ),

  permissions: () =>
    print(
      ThreadPool.use((pool) => pool.run(probes.permission("env"))),
      Executors.single().pipe(Layer.provide(ThreadFactory.web({ permissions: { read: true, env: false } }))),
    ),

  neverEndsInline: () =>
    ThreadPool.use((pool) => pool.run(tasks.neverSettles(0))).pipe(
      Effect.provide(Executors.single(options).pipe(Layer.provide(ThreadFactory.inline()))),
      Effect.runPromise,
    ),

  unreadable: () => print(ThreadPool.use((pool) => pool.run(tasks.double(1)))),

  /** An endless flood of tiny tasks ends only if the host's timers and server get their turns. */
  flood: () =>
    print(Effect.gen(function* () {
      const pool = yield* ThreadPool;
      const endless = Stream.runDrain(
        pool.map({ [Symbol.iterator]: () => ({ next: () => ({ value: 1, done: false }) }) }, tasks.double),
      );
      const submitAndAwait = Effect.flatMap(pool.submit(tasks.double(1)), (future) => future.await);
      const many = <E>(call: Effect.Effect<unknown, E>) =>
        Effect.all(Array.from({ length: 1000 }, () => Effect.forever(call, { disableYield: true })), {
          concurrency: "unbounded",
        });
      const serve = Effect.promise(async () => {
        await using server = Deno.serve(
          { hostname: "127.0.0.1", port: 0, onListen() {} },
          () => new Response("served"),
        );
        for (let i = 0; i < 200; i++) await delay(1);
        return await (await fetch(`http://127.0.0.1:${server.addr.port}`)).text();
      });
      return yield* Effect.raceAllFirst([serve, endless, many(pool.run(tasks.double(1))), many(submitAndAwait)]);
    })),

  /** A test library has frozen the clock, and replaced `queueMicrotask`. */
  frozen: () =>
    print(Effect.gen(function* () {
      const pool = yield* ThreadPool, frozen = performance.now();
      yield* pool.run(tasks.double(0));
      Object.assign(performance, { now: () => frozen });
      Object.assign(globalThis, { queueMicrotask() {} });
      for (let i = 0; i < 20_000; i++) yield* pool.run(tasks.double(i));
      yield* Effect.timeoutOption(pool.run(tasks.gated(0)), 10);
      yield* Effect.timeoutOption(Stream.runDrain(pool.map(Stream.iterate(0, (n) => n), tasks.double)), 10);
      return "timers fired";
    })),

  /** The test suspends this process during a task's grace, which the task would have met. */
  suspended: () =>
    print(
      Effect.gen(function* () {
        const pool = yield* ThreadPool;
        yield* Effect.raceFirst(pool.run(tasks.stubborn(0)), Effect.promise(() => board.entered(0)));
        Deno.kill(Deno.pid, (console.log("suspending"), "SIGSTOP"));
        // The timers that came due meanwhile fire first.
        yield* Effect.promise(() => delay(50));
        board.open(0);
        yield* pool.run(tasks.double(1));
        return `stopped ${(yield* pool.stats).stoppedThreads}`;
      }),
      Executors.single({ ...options, interruptGrace: 2000 }),
    ),

  signals: () =>
    print(Effect.gen(function* () {
      const pool = yield* ThreadPool;
      console.log(JSON.stringify([yield* pool.run(trouble.argv()), process.argv]));
      yield* pool.run(trouble.listenForSignals());
      Deno.kill(Deno.pid, "SIGTERM");
      return yield* Effect.as(Effect.sleep("20 seconds"), "survived");
    })),

  /** A fiber's observer throws while the pool is settling two tasks. */
  observer: () =>
    print(Effect.gen(function* () {
      const pool = yield* ThreadPool;
      addEventListener("error", (event) => (event.preventDefault(), console.log(event.error.message)));
      Effect.runFork(pool.run(tasks.gated(0))).addObserver(() => JSON.parse("") as void);
      const other = yield* Effect.andThen(Effect.promise(() => board.entered(0)), pool.submit(tasks.double(1)));
      yield* pool.reconfigure({ coreSize: 1 });
      board.open(0);
      return yield* other.await;
    })),
};

await programs[Deno.args[0]]();
