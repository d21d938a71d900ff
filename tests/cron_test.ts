import { assertEquals, assertStringIncludes } from "@std/assert";
import { Cron, Duration, Effect } from "effect";
import { TestClock } from "effect/testing";
import { InvalidConfig, type Missed } from "@spindle/executor";
import { failsWith } from "./support/harness.ts";
import { makeScheduler, onManualClock, onTestClock, recorder } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";

const HOUR = 3_600_000;
const stamp = (due: Date) => tasks.echo(due.toISOString().slice(5, 16));

onTestClock("cron takes what people paste from a crontab", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  // The clock stands at midnight on Thursday, 1 January 1970.
  const hoursToFirstRun: Array<[string | Cron.Cron, number]> = [
    ["30 2 * * *", 2.5],
    ["  0 \t 9   * *  MON-Fri \r\n", 9],
    ["0 0 3 * * *", 3],
    ["0 0 * * Sunday", 72],
    ["0 0 * * 7", 72],
    ["0 0 * * sat-sun", 48],
    ["00 00 01 FEB ?", 31 * 24],
    ["*/15 * * * *", 0.25],
    ["0 0 15 * fri", 24],
    ["@daily", 24],
    [" @Hourly ", 1],
    ["@midnight", 24],
    ["@weekly", 72],
    ["@monthly", 31 * 24],
    ["@yearly", 365 * 24],
    ["@annually", 365 * 24],
    [Cron.parseUnsafe("0 4 * * *", "Asia/Tokyo"), 4],
  ];
  for (const [cron, hours] of hoursToFirstRun) {
    const future = yield* scheduler.scheduleCron(stamp, { cron, timeZone: "UTC" });
    assertEquals(Duration.toHours(yield* future.delay), hours, String(cron));
  }
  const zoned = yield* scheduler.scheduleCron(stamp, { cron: Cron.parseUnsafe("0 10 * * *", "Asia/Tokyo") });
  assertEquals(Duration.toHours(yield* zoned.delay), 1);
});

onTestClock("a bad expression or time zone names its cause", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  const refusals = [
    [{ cron: "* * *" }, "five fields"],
    [{ cron: "0 0 * * * /usr/bin/backup --all" }, "five fields"],
    [{ cron: "61 * * * *" }, `between 0 and 59 in "61"`],
    [{ cron: "@reboot" }, "@daily"],
    [{ cron: "0 0 30 2 *" }, "match some date"],
    [{ cron: "@daily", timeZone: "Mars/Olympus" }, `'timeZone' must be an IANA name`],
  ] as const;
  for (const [options, text] of refusals) {
    assertStringIncludes((yield* failsWith(scheduler.scheduleCron(stamp, options), InvalidConfig)).message, text);
  }
});

const CHANGES: Array<[string, string, string, Array<string>]> = [
  ["skips", "2026-03-07T12:00Z", "30 2 * * *", ["03-08T07:30", "03-09T06:30"]],
  ["repeats", "2026-10-31T12:00Z", "30 1 * * *", ["11-01T05:30", "11-02T06:30"]],
];
for (const [what, from, cron, expected] of CHANGES) {
  onManualClock(`a time that daylight saving ${what} gets one run`, function* (kit, clock) {
    clock.wall = Date.parse(from);
    const { scheduler } = yield* makeScheduler(kit), runs = recorder();
    yield* scheduler.scheduleCron(stamp, { cron, timeZone: "America/New_York", ...runs });
    for (let i = 0; i < 96; i++) yield* clock.pass(HOUR / 2);
    assertEquals(runs.values, expected);
  });
}

/** Paris changes its clocks at 01:00 UTC: back from 03:00 to 02:00, and forward from 02:00 to 03:00. */
const AUTUMN = "2026-10-25", SPRING = "2026-03-29";
const NIGHTS: Array<[day: string, cron: string | Cron.Cron, runsInUtc: string]> = [
  [AUTUMN, "*/30 * * * *", "00:00 00:30 01:00 01:30 02:00 02:30"],
  [AUTUMN, "0 15 ? * * *", "00:15 01:15 02:15"],
  [AUTUMN, "@hourly", "00:00 01:00 02:00"],
  [AUTUMN, "15 */2 * * *", "00:15 01:15"],
  [AUTUMN, Cron.parseUnsafe("15 * * * *"), "00:15 01:15 02:15"],
  [AUTUMN, "15 0-23 * * *", "00:15 02:15"],
  [AUTUMN, "*/30 2 * * *", "00:00 00:30"],
  [AUTUMN, Cron.parseUnsafe("15 * * * *", undefined, { onDstOverlap: "later" }), "01:15 02:15"],
  [AUTUMN, Cron.parseUnsafe("15 2 * * *", undefined, { onDstOverlap: "both" }), "00:15 01:15"],
  [SPRING, "*/30 * * * *", "00:00 00:30 01:00 01:30 02:00 02:30"],
  [SPRING, "15 */2 * * *", "01:15 02:15"],
  [SPRING, "15 2,3 * * *", "01:15"],
];
for (const [i, [day, cron, expected]] of NIGHTS.entries()) {
  const shown = typeof cron === "string" ? cron : `Cron ${i}`;
  onManualClock(`as the clocks change on ${day}, ${shown} runs at ${expected} UTC`, function* (kit, clock) {
    clock.wall = Date.parse(day) - HOUR / 4;
    const { scheduler } = yield* makeScheduler(kit), runs = recorder();
    yield* scheduler.scheduleCron(stamp, { cron, timeZone: "Europe/Paris", ...runs });
    for (let i = 0; i < 12; i++) yield* clock.pass(HOUR / 4);
    assertEquals(runs.values.map((run) => String(run).slice(6)).join(" "), expected);
  });
}

onManualClock("a machine that wakes in the repeated hour runs that hour's tick", function* (kit, clock) {
  clock.wall = Date.parse(AUTUMN);
  const { scheduler } = yield* makeScheduler(kit), runs = recorder();
  yield* scheduler.scheduleCron(stamp, { cron: "*/20 * * * *", timeZone: "Europe/Paris", ...runs });
  clock.wall += 1.5 * HOUR;
  yield* clock.pass(60_000);
  assertEquals(runs.values, ["10-25T01:20"]);
});

onTestClock("a time that daylight saving has just skipped is still ahead", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit);
  yield* TestClock.setTime(Date.parse("2027-03-14T07:10Z"));
  const series = yield* scheduler.scheduleCron(stamp, { cron: "30 2 * * *", timeZone: "America/New_York" });
  assertEquals(Duration.toMinutes(yield* series.delay), 20);
});

const SLEEPS: Array<[Missed | undefined, Array<string>]> = [
  [undefined, ["01-01T03:00"]],
  ["catchUp", ["01-01T01:00", "01-01T02:00", "01-01T03:00"]],
  ["skip", []],
];
for (const [missed, expected] of SLEEPS) {
  onManualClock(
    `when the wall clock jumps ahead, cron follows with missed ${missed}, and delays do not`,
    function* (kit, clock) {
      const { scheduler } = yield* makeScheduler(kit), runs = recorder();
      yield* scheduler.scheduleCron(stamp, { cron: "@hourly", timeZone: "UTC", missed, ...runs });
      const delayed = yield* scheduler.schedule(tasks.double(1), "1 hour");
      clock.wall += 3.5 * HOUR;
      yield* clock.pass(60_000);
      assertEquals([runs.values, Duration.toMinutes(yield* delayed.delay)], [expected, 59]);
      yield* clock.pass(29 * 60_000);
      assertEquals(runs.values, [...expected, "01-01T04:00"]);
    },
  );
}

onManualClock("when the wall clock jumps back, no tick runs early or twice", function* (kit, clock) {
  const { scheduler } = yield* makeScheduler(kit), runs = recorder();
  yield* scheduler.scheduleCron(stamp, { cron: "@hourly", timeZone: "UTC", ...runs });
  yield* clock.pass(HOUR);
  clock.wall -= HOUR / 2;
  yield* clock.pass(HOUR);
  assertEquals(runs.values, ["01-01T01:00"]);
  yield* clock.pass(HOUR / 2);
  assertEquals(runs.values, ["01-01T01:00", "01-01T02:00"]);
});

onTestClock("a cron series goes on after a failure by default", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), runs = recorder();
  yield* scheduler.scheduleCron((due) => tasks.failOn({ n: +due, bad: 2000 }), { cron: "*/2 * * * * *", ...runs });
  yield* Effect.andThen(TestClock.adjust(3999), Effect.sync(() => assertEquals(runs.values, ["failed"])));
  yield* TestClock.adjust(1);
  assertEquals(runs.values, ["failed", 4000]);
});

onTestClock("a series replaces the one of the same name", function* (kit) {
  const { scheduler } = yield* makeScheduler(kit), runs = recorder(), name = "tick";
  const old = yield* scheduler.scheduleCron(tasks.echo("old"), { name, cron: "@hourly", timeZone: "UTC", ...runs });
  yield* scheduler.scheduleAtFixedRate(tasks.echo("new"), { name, period: HOUR, initialDelay: HOUR, ...runs });
  yield* TestClock.adjust(HOUR);
  assertEquals([yield* old.status, runs.values], ["cancelled", ["new"]]);
});
