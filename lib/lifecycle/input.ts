/** A task's input, from being read until a thread has it. */
import * as Context from "effect/Context";
import { decode } from "../codec/decode.ts";
import { encodeInput, keep, type Kept, reclaim, restore } from "../codec/encode.ts";
import { type Attachments, attachmentsOf, INLINE_LIMIT, Payload, SPENT } from "../codec/payload.ts";
import { Uncloneable, within } from "../codec/refusal.ts";
import { type SpanIds, type Trailer, trailerOf } from "../codec/trailer.ts";
import { Call, type Definition, type TaskSet } from "../definition.ts";
import { NotCloneable } from "../errors.ts";
import { currentContext } from "../platform/effect/async_context.ts";
import { type Task, transfer } from "../task.ts";

/** A task of either kind. */
export type AnyTask = Pick<Task, "name" | "input">;

interface Submitter {
  readonly span: SpanIds | undefined;
  readonly context: Context.Context<never>;
}

/** Throws a `TypeError` unless `task` came from `defineTasks`. */
export function definitionOf(task: AnyTask): Definition {
  return task instanceof Call || !(task instanceof ReadTask) ? Call.definitionOf(task) : task.definition;
}

/** Reads a task's input once, followed by what its handler is to know of the submitter, if there is one. */
export function copyInput(
  task: AnyTask,
  { set }: Definition,
  submitter?: Submitter,
  leavesProcess = false,
): Payload | NotCloneable {
  try {
    const trailer =
      submitter !== undefined && (submitter.span !== undefined || set.inherit.length + set.storages.length > 0)
        ? trailerFor(task, set, submitter)
        : undefined;
    if (task instanceof ReadTask && (!leavesProcess || task.fitsPipe)) return task.payload(trailer);
    const input = encodeInput(task.input, set.classes, trailer, leavesProcess), { attachments } = input;
    if (attachments?.callbacks !== undefined) {
      attachments.asSubmitter = task instanceof ReadTask ? task.asSubmitter : currentContext();
    }
    return input;
  } catch (refusal) {
    return inputRefused(task.name, within("", refusal));
  }
}

/** A task that was read earlier has the storages' values from the async context of that time. */
function trailerFor(task: AnyTask, set: TaskSet, { span, context }: Submitter): Trailer | undefined {
  const make = (): Trailer | undefined =>
    trailerOf(set, span, (reference: Context.Reference<unknown>) => Context.get(context, reference));
  return task instanceof ReadTask && task.asSubmitter !== undefined ? task.asSubmitter(make) : make();
}

/** Takes what the submitter marked with `transfer` away from them. Returns the error, if that fails. */
export function ownInput(name: string, input: Payload): NotCloneable | undefined {
  try {
    input.own();
  } catch (refusal) {
    return inputRefused(name, refusal as Uncloneable);
  }
}

/** The error for an input that cannot cross. */
export function inputRefused(name: string, refusal: Uncloneable): NotCloneable {
  const message = `Cannot submit task ${JSON.stringify(name)} as ${refusal.describe("input")}`;
  return new NotCloneable({ message, cause: refusal.cause });
}

/**
 * A task with the input that a payload holds, which leaves the payload whole. If a codec cannot rebuild that input,
 * the task keeps the bytes, and only reading its `input` throws.
 */
export function taskOf(definition: Definition, payload: Payload): Task {
  try {
    return new Call(definition, rebuild(definition, payload)) as unknown as Task;
  } catch {
    return new ReadTask(definition, keep(payload.fork()));
  }
}

/** A copy of an input, marked with `transfer` as it was. Throws what decoding throws. */
function rebuild({ set }: Definition, input: Payload): unknown {
  const copy = input.fork(), value = decode(copy, set.classes);
  return copy.usesTransfer ? transfer(value as object, copy.attachments!.marked) : value;
}

/** Reads an input for a task that is to be submitted later, from another async context. */
export function readAhead(task: AnyTask): Payload | NotCloneable {
  const definition = definitionOf(task), input = copyInput(task, definition);
  if (input instanceof Payload && definition.set.storages.length > 0) {
    (input.attachments ??= attachmentsOf()).asSubmitter ??= currentContext();
  }
  return input;
}

/** The same, and takes what was marked with `transfer`. Throws `NotCloneable`. */
export function keepInput(task: AnyTask, uses: "once" | "many"): Kept {
  const input = readAhead(task);
  if (!(input instanceof Payload)) throw input;
  if (uses === "many" && input.usesTransfer) {
    const message = `Cannot repeat task ${JSON.stringify(task.name)} as its input uses 'transfer', and so can be ` +
      "sent only once; let it be copied, or pass a function that makes each run's task";
    throw new NotCloneable({ message });
  }
  const refusal = ownInput(task.name, input);
  if (refusal !== undefined) throw refusal;
  const kept = keep(input);
  reclaim(input);
  return kept;
}

/** A task whose input has been read already. Any `ThreadPool` can be given one; a real pool does not read it again. */
export class ReadTask implements Task {
  declare readonly "~task": Task["~task"];
  declare readonly "~streamTask": Task["~streamTask"];
  readonly name: string;
  readonly #definition: Definition;
  readonly #input: Kept;
  readonly #source: Task | undefined;

  constructor(definition: Definition, input: Kept, source?: Task) {
    this.name = definition.name;
    this.#definition = definition;
    this.#input = input;
    this.#source = source;
  }

  /** The user's own task, if it was read only to be submitted at once. */
  get source(): Task | undefined {
    return this.#source;
  }

  get definition(): Definition {
    return this.#definition;
  }

  get input(): unknown {
    return rebuild(this.#definition, restore(this.#input));
  }

  /** The async context in which it was read, if its callbacks or its set's storages need that. */
  get asSubmitter(): Attachments["asSubmitter"] {
    return typeof this.#input === "string" ? undefined : this.#input.attachments?.asSubmitter;
  }

  /** True if a process can be sent the input as it was read. */
  get fitsPipe(): boolean {
    const input = this.#input;
    return typeof input === "string" || (input.attachments === undefined && input.length <= INLINE_LIMIT);
  }

  /** The same task with an input of its own. */
  toPlain(): Task {
    return taskOf(this.definition, restore(this.#input));
  }

  /** What was marked with `transfer` moves on, once. All else is copied. Throws `Uncloneable`. */
  payload(trailer: unknown): Payload {
    const payload = restore(this.#input, trailer);
    if (payload.isSpent) throw new Uncloneable(SPENT);
    return payload.usesTransfer ? payload : payload.fork();
  }
}
