/** Cron timings in Redis. BullMQ is given Effect's `Cron` in place of its own, so they mean what they do locally. */
import { cronFields } from "@spindle/executor/remote";
import type { RepeatOptions } from "bullmq";
import * as Cron from "effect/Cron";
import * as DateTime from "effect/DateTime";
import * as Option from "effect/Option";

/** The timing in the form that BullMQ stores. It always has a zone, since the servers' own may differ. */
export function storeCron(cron: Cron.Cron): { readonly pattern: string; readonly tz: string } {
  return {
    pattern: JSON.stringify(cronFields(cron), (_, value) => value instanceof Set ? [...value] : value),
    tz: DateTime.zoneToString(Option.getOrElse(cron.tz, DateTime.zoneMakeLocal)),
  };
}

/** BullMQ's `repeatStrategy`: the first tick after `millis`. */
export function nextTick(millis: number, { pattern, tz }: RepeatOptions): number {
  const cron = Cron.make({ ...JSON.parse(pattern!), tz: Option.getOrThrow(DateTime.zoneFromString(tz!)) });
  return Cron.next(cron, millis).getTime();
}
