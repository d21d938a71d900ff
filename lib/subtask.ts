/**
 * Subtasks for Effect handlers. An async handler has `subtask` in its second argument instead.
 *
 * @example
 * ```ts
 * import * as Effect from "effect/Effect";
 * import type { PoolError } from "@spindle/executor";
 * import { type InTask, subtask } from "@spindle/executor/subtask";
 * import { defineTasks } from "@spindle/executor/task";
 *
 * export const tasks = defineTasks(import.meta, {
 *   fib(n: number): Effect.Effect<number, PoolError, InTask> {
 *     if (n < 2) return Effect.succeed(n);
 *     const halves = Effect.all([subtask(tasks.fib(n - 1)), subtask(tasks.fib(n - 2))], { concurrency: 2 });
 *     return Effect.map(halves, ([a, b]) => a + b);
 *   },
 * });
 * ```
 *
 * @module
 */
import type * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { Kind } from "./channel/protocol.ts";
import { idsOf, trailerOf } from "./codec/trailer.ts";
import type { PoolError } from "./errors.ts";
import { suspend } from "./platform/effect/fibers.ts";
import { exitOf } from "./runner/exit.ts";
import { Origin } from "./runner/origin.ts";
import { isPoolFault } from "./runner/outcome.ts";
import type { InTask, Task } from "./task.ts";

export type { InTask };

/**
 * Runs a task on the pool of the handler that calls this. Interrupting the fiber cancels the subtask.
 *
 * @example
 * ```ts
 * import { defineTasks, subtask } from "@spindle/executor";
 *
 * export const leaves = defineTasks(import.meta, { square: (n: number) => n * n });
 * export const tasks = defineTasks(import.meta, { viaSubtask: (n: number) => subtask(leaves.square(n)) });
 * ```
 */
export function subtask<A, E>(task: Task<A, E>): Effect.Effect<A, E | PoolError, InTask> {
  return suspend<unknown, unknown>((resume, fiber) => {
    const origin = fiber.getRef(Origin), { span } = fiber.cache;
    if (origin?.kind !== Kind.TaskLog) throw new Error("Cannot start a subtask as this fiber belongs to no handler");
    origin.link.flush(); // The host must know the span before another thread names it.
    const child = origin.run.fork(task, {
      trailerFor: (set) => trailerOf(set, span && idsOf(span), (reference) => fiber.getRef(reference)),
      receive(kind, content) {
        if (kind === Kind.Interrupted && origin.run.isInterrupted) resume(Exit.interrupt());
        else resume(isPoolFault(kind) ? Exit.fail(content) : exitOf(task.name, kind, content));
      },
    });
    return () => child.cancel();
  }) as Effect.Effect<A, E | PoolError>;
}
