import { assertEquals } from "@std/assert";
import { Clock, Duration, Effect } from "effect";
import { TestClock } from "effect/testing";
import { InvalidConfig } from "@spindle/executor";
import { effects } from "./support/effect_tasks.ts";
import { defectOf } from "./support/harness.ts";
import { makeScheduler, onTestClock } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";

const timesOf = (future, count) => Effect.map(future.upcoming(count), (dates) => dates.map(Number));

function noting(ends) {
  return () => Effect.map(Clock.currentTimeMillis, (time) => void ends.push(time));
}

onTestClock("a paused series drops its ticks, and keeps its rhythm", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), ends = [];
  const series = yield* scheduler.scheduleAtFixedRate(tasks.echo(1), { period: 100, afterRun: noting(ends) });
  yield* TestClock.adjust(150);
  assertEquals(yield* timesOf(series, 3), [200, 300, 400]);
  yield* Effect.andThen(series.pause, series.pause);
  yield* TestClock.adjust(300);
  assertEquals([yield* timesOf(series, 3), yield* series.delay, yield* scheduler.size], [[], Duration.infinity, 1]);
  yield* series.resume;
  assertEquals(yield* timesOf(series, 2), [500, 600]);
  yield* TestClock.adjust(200);
  assertEquals(ends, [0, 100, 500, 600]);
  assertEquals((yield* defectOf(series.upcoming(Infinity))) instanceof InvalidConfig, true);
  yield* series.cancel();
  yield* series.resume;
  assertEquals([yield* timesOf(series, 1), yield* scheduler.size], [[], 0]);
});

onTestClock("a pause during a run lets it end, and its ticks are not caught up", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), ends = [];
  const slowFirst = (due) => effects.sleep(+due === 0 ? 450 : 0);
  const series = yield* scheduler.scheduleAtFixedRate(slowFirst, { period: 100, afterRun: noting(ends) });
  yield* TestClock.adjust(50);
  yield* series.pause;
  assertEquals(yield* series.delay, Duration.infinity);
  yield* TestClock.adjust(300);
  yield* series.resume;
  assertEquals(yield* timesOf(series, 2), [400, 500]);
  yield* TestClock.adjust(150);
  assertEquals(ends, [450, 450, 500]);
});

onTestClock("a paused one-off task is kept, and runs when it is resumed", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), future = yield* scheduler.schedule(effects.sleep(0), 100);
  yield* Effect.andThen(future.pause, future.resume);
  assertEquals(yield* timesOf(future, 5), [100]);
  yield* future.pause;
  yield* TestClock.adjust(300);
  assertEquals(yield* future.status, "queued");
  yield* Effect.andThen(future.resume, TestClock.adjust(0));
  assertEquals([yield* future.await, yield* timesOf(future, 1)], [300, []]);
});

onTestClock("only the next run of a fixed delay is known, and shutdownNow hands back what is paused", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  const series = yield* scheduler.scheduleWithFixedDelay(tasks.echo(1), { delay: 100, initialDelay: 30 });
  assertEquals(yield* timesOf(series, 3), [30]);
  yield* series.pause;
  assertEquals((yield* scheduler.shutdownNow).map(({ input }) => input), [1]);
  yield* scheduler.awaitTermination;
});

onTestClock("cron has a month's last day, last weekday and nth weekday", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  yield* TestClock.setTime(Date.parse("2028-01-01T00:00Z"));
  const schedule = (cron) => scheduler.scheduleCron(tasks.echo(1), { cron, timeZone: "UTC" });
  for (
    const [cron, ...days] of [
      ["0 9 L * *", "2028-01-31", "2028-02-29", "2028-03-31"],
      ["0 9 ? * FridayL", "2028-01-28", "2028-02-25", "2028-03-31"],
      ["0 9 * * 1#2,7L", "2028-01-10", "2028-01-30", "2028-02-14"],
      ["0 9 15,L * mon#1", "2028-01-03", "2028-01-15", "2028-01-31"],
      ["0 9 * 2 1#5", "2044-02-29", "2072-02-29", "2112-02-29"],
    ]
  ) {
    const dates = yield* (yield* schedule(cron)).upcoming(3);
    assertEquals(dates.map((date) => date.toISOString()), days.map((day) => `${day}T09:00:00.000Z`), cron);
  }
  for (const cron of ["0 9 * * 1#6", "0 9 * * L", "0 9 L-1 * *", "0 9 15W * *", "L 9 * * *", "0 9 */31 * 5L"]) {
    assertEquals((yield* Effect.flip(schedule(cron))) instanceof InvalidConfig, true, cron);
  }
  assertEquals((yield* Effect.flip(schedule("0 9 * * 9L"))).message.includes("a weekday from 0 to 7"), true);
});
