/**
 * Runs Spindle's tasks on many machines, through BullMQ and Redis. Delivery is at least once, so
 * tasks must be safe to repeat.
 *
 * @example
 * ```ts
 * import { Effect, Layer } from "effect";
 * import { defineTasks, Executors } from "@spindle/executor";
 * import { TaskClient, TaskServer } from "@spindle/bullmq";
 *
 * export const tasks = defineTasks(import.meta, { square: (n: number) => n * n });
 *
 * const queue = { queue: "maths", connection: "redis://queue.internal" };
 *
 * // On each machine that does the work:
 * const serve = Layer.launch(TaskServer.layer({ ...queue, tasks: [tasks] }).pipe(Layer.provide(Executors.fixed())));
 *
 * // On each machine that asks for it:
 * const ask = TaskClient.use((client) => client.run(tasks.square(12))).pipe(Effect.provide(TaskClient.layer(queue)));
 * ```
 *
 * @module
 */
export * from "./lib/errors.ts";
export type * from "./lib/options.ts";
export type * from "./lib/client/service.ts";
export * from "./lib/client/task_client.ts";
export * from "./lib/server/task_server.ts";
