/** What follows the input in a request's payload, if the submitter has a span or the task's set has `inherit`. */
import type { AnySpan } from "effect/Tracer";
import type { Classes, TaskSet } from "../definition.ts";
import { decode } from "./decode.ts";
import { encodeInherited, reclaim, restore } from "./encode.ts";
import { within } from "./encoder.ts";
import { Uncloneable } from "./payload.ts";
import { latin1 } from "./reader.ts";

export type SpanIds = readonly [traceId: string, spanId: string, sampled: boolean];

export function idsOf({ traceId, spanId, sampled }: AnySpan): SpanIds {
  return [traceId, spanId, sampled];
}

/** The inherited values are encoded on their own, so that a handler that loads no Effect can pass them on unread. */
export type Trailer = readonly [span: SpanIds | undefined, inherited: string | undefined];

/** Throws `Uncloneable`, whose path starts with the references by their keys. */
export function trailerOf(
  { inherit, classes }: TaskSet,
  span: SpanIds | undefined,
  valueOf: (reference: never) => unknown,
): Trailer | undefined {
  if (inherit.length === 0) return span && [span, undefined];
  try {
    const payload = encodeInherited(Object.fromEntries(inherit.map((it) => [it.key, valueOf(it as never)])), classes);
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

/** The inherited values, by the keys of their references. */
export function inheritedIn([, inherited]: Trailer, classes: Classes): Record<string, unknown> {
  return inherited === undefined ? {} : decode(restore(inherited), classes) as Record<string, unknown>;
}
