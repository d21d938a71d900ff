import * as Cause from "effect/Cause";
import * as Exit from "effect/Exit";
import { causeOf, type Reasons, reasonsOf } from "../codec/cause.ts";
import type { Uncloneable } from "../codec/refusal.ts";
import { Call, type Definition, definitionsByName } from "../definition.ts";
import {
  InvalidConfig,
  NotCloneable,
  StartFailed,
  TaskCancelled,
  TaskRejected,
  TaskThrew,
  TaskTimedOut,
  ThreadCrashed,
} from "../errors.ts";
import { definitionOf, inputRefused } from "../lifecycle/input.ts";
import type { Task } from "../task.ts";
import { summary } from "../runner/outcome.ts";
import type { Validator } from "../validate.ts";
import { type FindBytes, loadValue, type StoredValue, type StoreOptions, storeValue } from "./stored_value.ts";

/** One reason of a failure. */
export interface StoredReason {
  /** `Fail` for a handler's own error, `Die` for a defect, or else the tag of a `PoolError`. */
  readonly kind: string;
  /** The error or the defect. For a `PoolError`, an object with its fields. */
  readonly value: StoredValue;
}

/** How a task ended, as JSON. */
export type StoredExit = { readonly success: StoredValue } | { readonly failure: ReadonlyArray<StoredReason> };

const POOL_ERRORS = new Map<string, new (fields: never) => Error>(
  Object.entries({ NotCloneable, StartFailed, TaskCancelled, TaskRejected, TaskThrew, TaskTimedOut, ThreadCrashed }),
);

/** Turns one handler's inputs and exits into JSON and back, with the `classes` of its task set. */
export class TaskCodec {
  /** The handler's key in `defineTasks`. */
  readonly name: string;
  readonly #definition: Definition;

  private constructor(definition: Definition) {
    if (definition.actor !== undefined) {
      const message =
        `Cannot send ${definition.name} to another machine as an actor stays in its thread; use a local pool`;
      throw new InvalidConfig({ message });
    }
    this.#definition = definition;
    this.name = definition.name;
  }

  /** Throws a `TypeError` unless `task` came from `defineTasks`. */
  static of(task: Task): TaskCodec {
    return new TaskCodec(definitionOf(task));
  }

  /** The codecs of every task in `sets`, by name. Throws `InvalidConfig` if two tasks have one name. */
  static byName(check: Validator, sets: ReadonlyArray<object>): ReadonlyMap<string, TaskCodec> {
    const definitions = definitionsByName(sets, (rule, value) => check.refuse("tasks", rule, value));
    return new Map([...definitions].map(([name, definition]) => [name, new TaskCodec(definition)]));
  }

  /** Reads an input once. Throws `NotCloneable` if it cannot leave the process, or is above `maxBytes`. */
  storeInput(input: unknown, maxBytes: number, options?: StoreOptions): StoredValue {
    try {
      return storeValue(input, this.#definition.set.classes, maxBytes, options);
    } catch (refusal) {
      throw inputRefused(this.name, refusal as Uncloneable);
    }
  }

  /** The task with a stored input. Throws if the input is damaged. */
  loadTask(input: StoredValue): Task {
    return new Call(this.#definition, loadValue(input, this.#definition.set.classes)) as unknown as Task;
  }

  /** Never throws: an exit that cannot be stored becomes a failure with `NotCloneable`. */
  storeExit(exit: Exit.Exit<unknown, unknown>, maxBytes: number, options?: StoreOptions): StoredExit {
    const store = (value: unknown, wasThrown = false): StoredValue =>
      storeValue(value, this.#definition.set.classes, maxBytes, options, wasThrown);
    try {
      if (Exit.isSuccess(exit)) return { success: store(exit.value) };
      return {
        failure: reasonsOf(exit.cause, interruption).map(partsOf).map(([kind, value]) => ({
          kind,
          value: store(value, kind !== "Fail"),
        })),
      };
    } catch (refusal) {
      const reason = (refusal as Uncloneable).describe(Exit.isSuccess(exit) ? "result" : "error");
      const original = Exit.isSuccess(exit) ? "" : `. The error was ${summary(Cause.squash(exit.cause)).slice(0, 500)}`;
      const message = `Cannot finish task ${JSON.stringify(this.name)} as ${reason}${original}`;
      return this.storeExit(Exit.fail(new NotCloneable({ message })), Infinity);
    }
  }

  /** Never throws: an exit that cannot be read becomes a failure with `NotCloneable`. */
  loadExit(stored: StoredExit, find?: FindBytes): Exit.Exit<unknown, unknown> {
    const load = (value: StoredValue): unknown => loadValue(value, this.#definition.set.classes, find);
    try {
      if ("success" in stored) return Exit.succeed(load(stored.success));
      if (!(stored.failure?.length > 0)) throw new RangeError("The stored exit has neither a success nor a failure");
      return Exit.failCause(causeOf(stored.failure.map(({ kind, value }) => reasonOf(kind, load(value)))));
    } catch (cause) {
      const message = `Cannot read the output of task ${JSON.stringify(this.name)}: ${summary(cause)}`;
      return Exit.fail(new NotCloneable({ message, cause }));
    }
  }
}

function interruption(): TaskCancelled {
  return new TaskCancelled({ message: "The task was interrupted" });
}

/** A `PoolError` is stored under its tag, so that it is rebuilt with its class. */
function partsOf([kind, value]: Reasons[number]): readonly [kind: string, value: unknown] {
  const [tag] = kind === "Fail" && [...POOL_ERRORS].find(([, type]) => value instanceof type) || [];
  if (tag === undefined) return [kind, value];
  const error = value as Record<string, unknown>,
    keys = ["message", "cause", "reason", "phase"].filter((key) => key in error);
  return [tag, Object.fromEntries(keys.map((key) => [key, error[key]]))];
}

function reasonOf(kind: string, value: unknown): Reasons[number] {
  if (kind === "Die" || kind === "Fail") return [kind, value];
  const type = POOL_ERRORS.get(kind);
  if (type === undefined) throw new RangeError(`The stored failure has the unknown kind ${JSON.stringify(kind)}`);
  return ["Fail", new type(value as never)];
}
