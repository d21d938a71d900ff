/** Cron timings in Redis. BullMQ is given Effect's `Cron` in place of its own, so they mean what they do locally. */
import type { RepeatOptions } from "bullmq";
import * as Cron from "effect/Cron";
import * as DateTime from "effect/DateTime";
import * as Option from "effect/Option";

/** The timing in the form that BullMQ stores. It always has a zone, since the servers' own may differ. */
export function storeCron(cron: Cron.Cron): { readonly pattern: string; readonly tz: string } {
  const { seconds, minutes, hours, days, months, weekdays, tz } = cron;
  // `Cron.make` takes these too. The type hides the first, and early versions of Effect 4 lack the second.
  const [and, onDstOverlap] = ["and", "onDstOverlap"].map((field) => Reflect.get(cron, field));
  const fields = { seconds, minutes, hours, days, months, weekdays, and, onDstOverlap };
  return {
    pattern: JSON.stringify(fields, (_, value) => value instanceof Set ? [...value] : value),
    tz: DateTime.zoneToString(Option.getOrElse(tz, DateTime.zoneMakeLocal)),
  };
}

/** BullMQ's `repeatStrategy`: the first tick after `millis`. */
export function nextTick(millis: number, { pattern, tz }: RepeatOptions): number {
  const cron = Cron.make({ ...JSON.parse(pattern!), tz: Option.getOrThrow(DateTime.zoneFromString(tz!)) });
  return Cron.next(cron, millis).getTime();
}
