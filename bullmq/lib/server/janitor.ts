/** Removes finished jobs. BullMQ's `removeOnComplete` would wait for the next job, and leave the results in its events. */
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { keyApart } from "../apart.ts";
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
  const queue = yield* link.queue(warn);
  // In a full Redis, a `clean` that finds nothing fails, which must not keep the other steps from making room.
  const clean = (): Promise<unknown> =>
    Promise.all([
      link.redis.xtrim(queue.keys.events, "MINID", Date.now() - keepFinished),
      queue.clean(keepFinished, 0, "completed").then((ids) =>
        ids.length === 0 ? 0 : link.redis.unlink(ids.map((id) => link.key(keyApart(id))))
      ),
      queue.clean(keepFinished, 0, "failed"),
    ]);
  const round = (): Promise<unknown> =>
    link.request("remove finished jobs", clean).catch((error: RedisUnavailable) => warn(error));
  yield* Effect.acquireRelease(
    Effect.sync(() => every(Math.min(keepFinished / 2, LONGEST_PAUSE_MILLIS), round)),
    (stop) => Effect.sync(stop),
  );
});
