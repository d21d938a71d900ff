import type * as Cron from "effect/Cron";

/** What `Cron.make` needs to make the same timing again, but for the zone. Effect's type hides `and`. */
export function cronFields(cron: Cron.Cron): Parameters<typeof Cron.make>[0] {
  const { seconds, minutes, hours, days, months, weekdays, onDstOverlap } = cron;
  return { seconds, minutes, hours, days, months, weekdays, and: Reflect.get(cron, "and"), onDstOverlap };
}
