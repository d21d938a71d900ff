/** What follows the input in a request's payload, if the submitter has a span or the task's set has `inherit`. */
import type { AnySpan } from "effect/Tracer";
import type { TaskSet } from "../definition.ts";
import { decode, type Decoder } from "./decode.ts";
import { encodeOwn, reclaim, restore } from "./encode.ts";
import { latin1 } from "./reader.ts";
import { Uncloneable, within } from "./refusal.ts";

export type SpanIds = readonly [traceId: string, spanId: string, sampled: boolean];

const NO_VALUES = Object.freeze({});

/** A storage has no key of its own, and so goes by its place among those of its set. */
const keyAt = (index: number): string => `AsyncLocalStorage ${index + 1}`;

export function idsOf({ traceId, spanId, sampled }: AnySpan): SpanIds {
  return [traceId, spanId, sampled];
}

/** The inherited values are encoded on their own, so that a subtask of the same set can be given them as they are. */
export type Trailer = readonly [span: SpanIds | undefined, inherited: string | undefined];

/** Throws `Uncloneable`, whose path starts with the references by their keys. */
export function trailerOf(
  { inherit, storages, classes }: Pick<TaskSet, "inherit" | "storages" | "classes">,
  span: SpanIds | undefined,
  valueOf: (reference: never) => unknown,
): Trailer | undefined {
  if (inherit.length + storages.length === 0) return span && [span, undefined];
  try {
    const references = inherit.map((it) => [it.key, valueOf(it as never)]);
    const payload = encodeOwn(
      Object.fromEntries([...references, ...storages.map((it, i) => [keyAt(i), it.getStore()])]),
      classes,
    );
    if (payload.attachments !== undefined) {
      throw new Uncloneable("has a large buffer, or a part that is moved or shared; send that in the input");
    }
    const text = latin1(payload.memory, payload.start, payload.length);
    reclaim(payload);
    return [span, text];
  } catch (error) {
    throw Object.assign(within("", error), { root: "inherit" });
  }
}

/** Reads on from an input. A task that was handed back unread still has its earlier trailers, so the last one counts. */
export function readTrailer(decoder: Decoder): Trailer {
  let trailer = decoder.value();
  while (!decoder.isAtEnd) trailer = decoder.value();
  return trailer as Trailer;
}

/** A trailer, as the thread that runs its task has read it. */
export class Heritage {
  /** The inherited values, by the keys of their references. */
  readonly values: Readonly<Record<string, unknown>>;
  readonly #trailer: Trailer;
  readonly #set: TaskSet;

  /** Throws what decoding throws. */
  constructor(trailer: Trailer, set: TaskSet) {
    const [, text] = trailer;
    this.values = text === undefined ? NO_VALUES : decode(restore(text), set.classes) as Record<string, unknown>;
    this.#trailer = trailer;
    this.#set = set;
  }

  get span(): SpanIds | undefined {
    return this.#trailer[0];
  }

  /** Calls a function with the inherited values in their storages. */
  within<A>(call: () => A, index = 0): A {
    const storage = this.#set.storages[index];
    return storage === undefined
      ? call()
      : storage.run(this.values[keyAt(index)] as never, () => this.within(call, index + 1));
  }

  /** For a subtask of a plain or async handler. Another set has its own references and classes. Throws `Uncloneable`. */
  trailerFor(set: TaskSet): Trailer | undefined {
    if (set === this.#set && set.storages.length === 0) return this.#trailer;
    const { values } = this, inherit = set.inherit.filter(({ key }) => Object.hasOwn(values, key));
    return trailerOf({ ...set, inherit }, this.span, ({ key }: { key: string }) => values[key]);
  }
}
