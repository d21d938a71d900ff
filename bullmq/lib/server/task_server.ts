import { type InvalidConfig, ThreadPool } from "@spindle/executor";
import { validated } from "@spindle/executor/remote";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { RedisUnavailable } from "../errors.ts";
import { Inbox } from "../inbox.ts";
import { Link } from "../link.ts";
import type { ServerOptions } from "../options.ts";
import { keepClean } from "./janitor.ts";
import { Server } from "./server.ts";
import { checkPoolSize, checkServer } from "./settings.ts";

/** The ways to start a server. */
export interface TaskServerMakers {
  /** Connects, and serves for as long as the scope lasts. Closing the scope finishes the jobs in hand. */
  make(options: ServerOptions): Effect.Effect<void, InvalidConfig | RedisUnavailable, ThreadPool | Scope.Scope>;
  /** The same as a layer. */
  layer(options: ServerOptions): Layer.Layer<never, InvalidConfig | RedisUnavailable, ThreadPool>;
}

const make: TaskServerMakers["make"] = Effect.fnUntraced(function* (options: ServerOptions) {
  const settings = yield* validated(() => checkServer(options));
  const pool = yield* ThreadPool, context = yield* Effect.context<never>();
  const { maxSize } = yield* pool.stats;
  yield* validated(() => checkPoolSize(maxSize));
  const link = yield* Link.open(settings);
  // Opened first, so that it closes last: a job can be cancelled while the server finishes it.
  const inbox = yield* Inbox.open(link);
  const server = yield* Effect.acquireRelease(
    Effect.sync(() => new Server(link, settings, pool, context)),
    (server) => server.close(),
  );
  yield* link.effect("connect", () => server.puller.waitUntilReady());
  inbox.listen(server.puller.id, ({ jobId }) => server.cancel(jobId));
  yield* keepClean(link, settings.keepFinished, server.warn);
  // A pool that has shut down would spend the attempts of every job in the queue.
  yield* pool.events.pipe(
    Stream.filter((event) => event._tag === "StateChanged" && event.state !== "RUNNING"),
    Stream.runHead,
    Effect.andThen(Effect.sync(() => void server.puller.close())),
    Effect.forkScoped({ startImmediately: true }),
  );
  server.puller.run().catch(server.warn);
});

/**
 * Takes jobs from a queue, as many at a time as the `ThreadPool` may have threads, and runs them there.
 *
 * @example
 * ```ts
 * import { Layer } from "effect";
 * import { defineTasks, Executors } from "@spindle/executor";
 * import { TaskServer } from "@spindle/bullmq";
 *
 * export const tasks = defineTasks(import.meta, { square: (n: number) => n * n });
 *
 * const server = TaskServer.layer({ queue: "maths", connection: "redis://queue.internal", tasks: [tasks] });
 * const program = Layer.launch(server.pipe(Layer.provide(Executors.fixed())));
 * ```
 */
export const TaskServer: TaskServerMakers = { make, layer: (options) => Layer.effectDiscard(make(options)) };
