/** Turns the message that ended a run into an Effect `Exit`, for the host and for the parent of a subtask. */
import * as Exit from "effect/Exit";
import { type Fault, Kind, type PoolFault } from "../channel/protocol.ts";
import { causeOf, type Reasons } from "../codec/cause.ts";
import { NotCloneable, StartFailed, TaskCancelled, TaskThrew, ThreadCrashed } from "../errors.ts";
import { summary } from "./outcome.ts";

const POOL_ERRORS = { NotCloneable, StartFailed, TaskCancelled, ThreadCrashed };

/** `content` is the message's decoded payload, and `name` the task's. */
export function exitOf(name: string, kind: Kind, content: unknown): Exit.Exit<unknown, unknown> {
  if (kind === Kind.Value) return Exit.succeed(content);
  return kind === Kind.Failed ? Exit.failCause(causeOf(content as Reasons)) : Exit.fail(errorOf(name, kind, content));
}

/** The pool's error for a run that neither gave a value nor failed with an Effect's own cause. */
export function errorOf(name: string, kind: Kind, content: unknown): unknown {
  const task = JSON.stringify(name);
  if (kind === Kind.Interrupted) return new TaskCancelled({ message: `Task ${task} was interrupted` });
  if (kind === Kind.Threw) return new TaskThrew({ message: `Task ${task} threw ${summary(content)}`, cause: content });
  const { message, cause } = content as Fault;
  if (kind === Kind.PoolError) return new POOL_ERRORS[(content as PoolFault).tag]({ message, cause });
  if (kind === Kind.NotCloneable) {
    return new NotCloneable({ message: `Cannot finish task ${task} as ${message}`, cause });
  }
  return new StartFailed({ message: `Task ${task} ${message}`, cause });
}
