/** The ways in which a pool or scheduler can fail. Each is tagged, yieldable, and names its cause in `message`. */
import type * as Cause from "effect/Cause";
import * as Data from "effect/Data";

/** The constructor of a tagged error with a message and the given fields. */
export type ErrorClass<Tag extends string, Fields = unknown> = new (
  fields: { readonly message: string } & Fields,
) => Cause.YieldableError & { readonly _tag: Tag } & Readonly<Fields>;

// JSR cannot infer the type of a call in `extends`, so each base class is an annotated constant.
function tagged<Tag extends string, Fields>(tag: Tag): ErrorClass<Tag, Fields> {
  const base = Data.TaggedError(tag);
  // Effect would have it printed as a bare object, without its stack.
  Object.defineProperty(base.prototype, Symbol.for("nodejs.util.inspect.custom"), { value: undefined });
  return base as unknown as ErrorClass<Tag, Fields>;
}

const InvalidConfigBase: ErrorClass<"InvalidConfig"> = tagged("InvalidConfig");
/** A setting breaks a rule. The message names the setting, the rule and the value. */
export class InvalidConfig extends InvalidConfigBase {}

const TaskRejectedBase: ErrorClass<"TaskRejected", { reason: "saturated" | "shutdown" | "discarded" | "evicted" }> =
  tagged("TaskRejected");
/** The task never ran: the pool was full or shut down, or a discard policy dropped it. `reason` says which. */
export class TaskRejected extends TaskRejectedBase {}

const TaskThrewBase: ErrorClass<"TaskThrew", { cause: unknown }> = tagged("TaskThrew");
/** A plain or async handler threw; `cause` is what it threw. Effect handlers fail with their own E. */
export class TaskThrew extends TaskThrewBase {}

const TaskCancelledBase: ErrorClass<"TaskCancelled"> = tagged("TaskCancelled");
/** The task was cancelled, or `shutdownNow` interrupted it or handed it back. */
export class TaskCancelled extends TaskCancelledBase {}

const TaskTimedOutBase: ErrorClass<"TaskTimedOut", { phase: "queued" | "running" }> = tagged("TaskTimedOut");
/** A time limit passed. `phase` says whether the task was still waiting or had started. */
export class TaskTimedOut extends TaskTimedOutBase {}

const NotCloneableBase: ErrorClass<"NotCloneable", { cause?: unknown }> = tagged("NotCloneable");
/** An input or a result cannot cross threads unchanged; the message gives the path to the value. */
export class NotCloneable extends NotCloneableBase {}

const ThreadCrashedBase: ErrorClass<"ThreadCrashed", { cause?: unknown }> = tagged("ThreadCrashed");
/** The task's thread died while running it; `cause` is the uncaught error, if there was one. */
export class ThreadCrashed extends ThreadCrashedBase {}

const StartFailedBase: ErrorClass<"StartFailed", { cause?: unknown }> = tagged("StartFailed");
/** The thread, the task's module or its layer did not start; `cause` is the original error. */
export class StartFailed extends StartFailedBase {}

const ActorLostBase: ErrorClass<"ActorLost"> = tagged("ActorLost");
/** The actor's thread has gone, and its state with it. This call did not run, and the next opens the actor anew. */
export class ActorLost extends ActorLostBase {}

const AllTasksFailedBase: ErrorClass<"AllTasksFailed", { errors: ReadonlyArray<unknown> }> = tagged("AllTasksFailed");
/** No task of an `invokeAny` succeeded. */
export class AllTasksFailed<E> extends AllTasksFailedBase {
  /** Each task's error, in the order of the tasks. */
  declare readonly errors: ReadonlyArray<E | PoolError>;
}

/** What any task can fail with, besides its handler's own errors. */
export type PoolError =
  | TaskRejected
  | TaskThrew
  | TaskCancelled
  | TaskTimedOut
  | NotCloneable
  | ThreadCrashed
  | StartFailed;
