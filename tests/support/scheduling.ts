import { Clock, Duration, Effect, Exit, Layer } from "effect";
import { TestClock } from "effect/testing";
import { type SchedulerOptions, TaskScheduler, ThreadFactory, ThreadPool } from "@spindle/executor";
import { type Kit, runScoped, test } from "./harness.ts";
import { register } from "./register.ts";

type Body = Parameters<typeof test>[1];
const inline = { factory: ThreadFactory.inline() };

export const makeScheduler = (
  { makePool }: Kit,
  poolOptions?: Parameters<Kit["makePool"]>[0],
  options?: SchedulerOptions,
) =>
  Effect.gen(function* () {
    const pool = yield* makePool(poolOptions);
    return { pool, scheduler: yield* Effect.provideService(TaskScheduler.make(options), ThreadPool, pool) };
  });

/** An `afterRun` option that keeps each run's result, in `values`, which spreading leaves out. */
export function recorder() {
  const values: Array<unknown> = [];
  const afterRun = (exit: Exit.Exit<unknown, unknown>) =>
    Effect.sync(() => void values.push(Exit.isSuccess(exit) ? exit.value : "failed"));
  return Object.defineProperty({ values, afterRun }, "values", { enumerable: false });
}

export const onTestClock = (name: string, body: Body) =>
  test(name, body, inline, TestClock.layer({ warningDelay: "1 hour" }));

/** A Clock that does what `TestClock` never does: it stalls, wakes sleepers early, and lets the wall clock jump. */
class ManualClock implements Clock.Clock {
  wall = 0;
  monotonic = 0;
  sleepsStarted = 0;
  readonly sleepers = new Set<{ until: number; wake(): void }>();

  currentTimeMillisUnsafe = () => this.wall;
  currentTimeNanosUnsafe = () => BigInt(this.wall) * 1_000_000n;
  monotonicTimeNanosUnsafe = () => BigInt(this.monotonic) * 1_000_000n;
  currentTimeMillis = Effect.sync(this.currentTimeMillisUnsafe);
  currentTimeNanos = Effect.sync(this.currentTimeNanosUnsafe);
  monotonicTimeNanos = Effect.sync(this.monotonicTimeNanosUnsafe);

  sleep = (duration: Duration.Duration) =>
    Duration.isZero(duration) ? Effect.void : Effect.callback<void>((resume) => {
      const sleeper = { until: this.monotonic + Duration.toMillis(duration), wake: () => resume(Effect.void) };
      this.sleepsStarted++;
      this.sleepers.add(sleeper);
      return Effect.sync(() => this.sleepers.delete(sleeper));
    });

  /** Moves both clocks in one leap, and only then wakes the sleepers. */
  pass(millis: number, { wakeAll = false } = {}) {
    const leap = Effect.sync(() => {
      this.wall += millis;
      this.monotonic += millis;
      for (const sleeper of [...this.sleepers]) {
        if ((wakeAll || sleeper.until <= this.monotonic) && this.sleepers.delete(sleeper)) sleeper.wake();
      }
    });
    return Effect.all([Effect.yieldNow, leap, Effect.yieldNow, Effect.yieldNow]);
  }
}

export function onManualClock(name: string, body: (kit: Kit, clock: ManualClock) => ReturnType<Body>) {
  const clock = new ManualClock();
  register(name, () => runScoped((kit) => body(kit, clock), inline, Layer.succeed(Clock.Clock, clock)));
}
