/**
 * For packages that carry tasks out of the process, such as through a queue. Programs that only
 * run tasks need nothing from here.
 *
 * @example
 * ```ts
 * import { defineTasks } from "@spindle/executor/task";
 * import { TaskCodec } from "@spindle/executor/remote";
 *
 * export const tasks = defineTasks(import.meta, { year: (date: Date) => date.getFullYear() });
 *
 * const task = tasks.year(new Date());
 * const json = JSON.stringify(TaskCodec.of(task).storeInput(task.input, 1024));
 * const sameTask = TaskCodec.of(task).loadTask(JSON.parse(json));
 * ```
 *
 * @module
 */
export { type StoredExit, type StoredReason, TaskCodec } from "./remote/task_codec.ts";
export type { FindBytes, KeepBytes, StoredValue, StoreOptions } from "./remote/stored_value.ts";
export { mapRemotely, type StartRemotely } from "./remote/map.ts";
export { onAbort } from "./lifecycle/abort.ts";
export { cancelled, Completion, type TaskExit } from "./lifecycle/future.ts";
export { type CheckedOptions, checkSubmitOptions } from "./lifecycle/submission.ts";
export { type FailureLog, logUnseen, UnseenFailures } from "./lifecycle/unseen.ts";
export { cronFields } from "./platform/effect/cron_fields.ts";
export { suspend } from "./platform/effect/fibers.ts";
export { checkCron } from "./scheduler/cron.ts";
export { checkCount } from "./scheduler/due_times.ts";
export { optionNames, validated, Validator } from "./validate.ts";
