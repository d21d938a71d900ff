/** Removes finished jobs. BullMQ's `removeOnComplete` would wait for the next job, and leave the results in its events. */
import { Queue } from "bullmq";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { RedisUnavailable } from "../errors.ts";
import { every } from "../every.ts";
import type { Link } from "../link.ts";

const LONGEST_PAUSE_MILLIS = 5000;

/** Cleans for as long as the scope lasts. Being regular, its requests are also what notices a silent Redis. */
export const keepClean: (
  link: Link,
  keepFinished: number,
  warn: (error: unknown) => void,
) => Effect.Effect<void, never, Scope.Scope> = Effect.fnUntraced(function* (link, keepFinished, warn) {
  const queue = yield* Effect.acquireRelease(
    Effect.sync(() => new Queue(link.settings.key, link.options).on("error", warn)),
    (queue) => Effect.promise(() => queue.close()),
  );
  const clean = async (): Promise<void> => {
    await queue.clean(keepFinished, 0, "completed");
    await queue.clean(keepFinished, 0, "failed");
    await link.redis.xtrim(queue.keys.events, "MINID", Date.now() - keepFinished);
  };
  const round = (): Promise<void> =>
    link.request("remove finished jobs", clean).catch((error: RedisUnavailable) => warn(error));
  yield* Effect.acquireRelease(
    Effect.sync(() => every(Math.min(keepFinished / 2, LONGEST_PAUSE_MILLIS), round)),
    (stop) => Effect.sync(stop),
  );
});
