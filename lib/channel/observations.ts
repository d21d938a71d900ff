/** What Effect handlers ask of their submitter's services, and tell them. */
import type { Exit } from "effect/Exit";
import type { Metric } from "effect/Metric";
import type { SpanKind } from "effect/Tracer";
import type { SpanIds } from "../codec/trailer.ts";
import type { MetricOptions } from "../platform/effect/metric_options.ts";

/** `isOwn` is false once the task has ended, when the slot may have another. The pool's services then stand in. */
export interface ConfigRequest {
  readonly isOwn: boolean;
  readonly path: ReadonlyArray<string | number>;
}

/** The ids are the thread's own. The submitter's tracer gives the span others. */
export interface SpanStart {
  readonly what: "spanStart";
  readonly id: string;
  readonly name: string;
  readonly parent: SpanIds | undefined;
  /** True if the parent is one of the thread's spans. */
  readonly hasLocalParent: boolean;
  readonly kind: SpanKind;
  readonly root: boolean;
  readonly sampled: boolean;
  readonly time: bigint;
}

export interface SpanEnd {
  readonly what: "spanEnd";
  readonly id: string;
  readonly time: bigint;
  readonly exit: Exit<unknown, unknown>;
  readonly attributes: Record<string, unknown>;
  readonly events: ReadonlyArray<readonly [name: string, time: bigint, attributes: Record<string, unknown>]>;
  readonly links: ReadonlyArray<readonly [span: SpanIds, attributes: Record<string, unknown>]>;
}

/** Calls of one metric's `update` or `modify`, in order. */
export interface MetricUpdates {
  readonly what: "update" | "modify";
  readonly metric: { readonly type: Metric.Type; readonly id: string; readonly options: MetricOptions };
  readonly inputs: Array<unknown>;
}

export type Observation = SpanStart | SpanEnd | MetricUpdates;

export interface Observations {
  readonly isOwn: boolean;
  readonly list: ReadonlyArray<Observation>;
}
