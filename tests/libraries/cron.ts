import { assert, assertEquals } from "@std/assert";
import { CronExpressionParser } from "cron-parser";
import { checkCalendar } from "../../lib/scheduler/cron.ts";
import { Validator } from "../../lib/validate.ts";
import { Random } from "../support/random.ts";

const ZONES = ["UTC", "Europe/Paris", "America/Los_Angeles", "Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kolkata"];
const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/** Its hours avoid those at which clocks change, where the two have different rules. */
function expressionOf({ below, pick }: Random) {
  const weekday = () => pick([below(7), below(7), pick(WEEKDAYS)]), day = () => 1 + below(28);
  const days = pick([
    () => "L *",
    () => `${day()},L *`,
    () => `L ${weekday()}`,
    () => `* ${below(8)}L`,
    () => `* ${below(3)}L,${3 + below(4)}L`,
    () => `${day()} ${below(7)}L`,
    () => `* ${weekday()}#${1 + below(5)}`,
    () => `${day()} ${weekday()}`,
  ])().split(" ");
  const hours = pick([`${4 + below(20)}`, "0", "23", "6,18"]),
    months = pick(["*", "*", "2-4", "*/3", `${3 + below(10)}`]);
  return `${pick([below(60), "*/30"])} ${hours} ${days[0]} ${months} ${days[1]}`;
}

Deno.test("cron agrees with cron-parser on 4,000 expressions, forwards and backwards", () => {
  const random = new Random(1), seen = new Set<string>();
  while (seen.size < 4000) {
    const cron = expressionOf(random), timeZone = random.pick(ZONES);
    const from = Date.UTC(2020, 0, 1) + 1000 * random.below(20 * 365 * 86_400);
    const own = checkCalendar(new Validator("test"), { cron, timeZone });
    const theirs = CronExpressionParser.parse(cron, { currentDate: from, tz: timeZone });
    seen.add(cron);
    for (let i = 0, time = from; i < 4; i++) {
      const next = own.next(time), label = `${cron} in ${timeZone} after ${new Date(time).toISOString()}`;
      assertEquals(new Date(next), theirs.next().toDate(), label);
      if (i > 0) assertEquals(own.previous(next), time, label);
      else assert(own.previous(next) <= from, label);
      time = next;
    }
  }
});
