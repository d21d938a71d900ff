import type { InvalidConfig, Task } from "@spindle/executor";
import { checkCron, mapRemotely, validated, Validator } from "@spindle/executor/remote";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { storeCron } from "../cron.ts";
import type { RedisUnavailable } from "../errors.ts";
import { Link } from "../link.ts";
import type { QueueOptions } from "../options.ts";
import { checkName, checkQueue } from "../settings.ts";
import { Client } from "./client.ts";
import { RemoteSeries } from "./remote_series.ts";
import type { ClientOperations, MapJobOptions } from "./service.ts";
import { execute, repeat, run, starter, submit } from "./submitting.ts";
import { checkDelay } from "./draft.ts";

/** Sends tasks to the servers of one queue. */
export interface TaskClient extends ClientOperations {}

/** The ways to make a client. */
export interface TaskClientMakers {
  /** Connects for as long as the scope lasts. Closing the scope leaves its jobs and series in Redis, to be run. */
  make(options: QueueOptions): Effect.Effect<TaskClient, InvalidConfig | RedisUnavailable, Scope.Scope>;
  /** The same as a layer. */
  layer(options: QueueOptions): Layer.Layer<TaskClient, InvalidConfig | RedisUnavailable>;
}

const service = Context.Service<TaskClient>("@spindle/bullmq/TaskClient");

const make: TaskClientMakers["make"] = (options) =>
  validated(() => checkQueue("create client", options)).pipe(
    Effect.flatMap(Link.open),
    Effect.flatMap(Client.open),
    Effect.map(serviceOf),
  );

/** The client's logic does not know the types of tasks, so its results are cast to the ones that the tasks declare. */
function serviceOf(client: Client): TaskClient {
  const mapper = (emit: "values" | "exits") =>
  <In, E, R>(
    inputs: Iterable<In> | Stream.Stream<In, E, R>,
    toTask: (input: In) => Task,
    options?: MapJobOptions<In>,
  ) =>
    Stream.unwrap(
      Effect.map(
        Effect.context<never>(),
        (context) => mapRemotely(inputs, starter(client, context, toTask, options), emit, options),
      ),
    ) as never;
  return {
    run: (task, options) => run(client, task, options) as never,
    submit: (task, options) => submit(client, task, options) as never,
    execute: (task, options) => execute(client, task, options) as never,
    map: mapper("values"),
    mapExit: mapper("exits"),
    schedule: (task, delay, options) => submit(client, task, options, [delay]) as never,
    scheduleAtFixedRate: (task, options) =>
      repeat(client, task, options, ["period", "initialDelay"], (check) => ({
        every: checkDelay(check, "period", options.period) || check.refuse("period", "be positive", options.period),
        startDate: Date.now() + checkDelay(check, "initialDelay", options.initialDelay ?? 0),
      })) as never,
    scheduleCron: (task, options) =>
      repeat(client, task, options, ["cron", "timeZone"], (check) => storeCron(checkCron(check, options))) as never,
    series: client.link.effect("list series", async () => {
      const stored = await client.queue.getJobSchedulers(0, -1, true);
      return stored.map(({ key }) => decodeURIComponent(key));
    }),
    unschedule: (name) =>
      Effect.flatMap(validated(() => checkName(new Validator("unschedule"), "name", name)), (key) => {
        const series = new RemoteSeries(client, key), future = client.following(series) ?? series;
        return Effect.tryPromise({
          try: () => future.stop({ interrupt: false }),
          catch: (error) => error as RedisUnavailable,
        });
      }),
  };
}

/**
 * The service that runs tasks on other machines. Its calls follow `ThreadPool` and `TaskScheduler`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect";
 * import { defineTasks } from "@spindle/executor";
 * import { TaskClient } from "@spindle/bullmq";
 *
 * export const tasks = defineTasks(import.meta, { square: (n: number) => n * n });
 *
 * const program = Effect.gen(function* () {
 *   const client = yield* TaskClient;
 *   yield* client.scheduleCron(tasks.square(2), { name: "nightly", cron: "0 3 * * *", timeZone: "UTC" });
 *   return yield* client.run(tasks.square(12));
 * }).pipe(Effect.provide(TaskClient.layer({ queue: "maths", connection: "redis://queue.internal" })));
 * ```
 */
export const TaskClient: Context.Service<TaskClient, TaskClient> & TaskClientMakers = Object.assign(
  service,
  { make, layer: (options) => Layer.effect(service, make(options)) } satisfies TaskClientMakers,
);
