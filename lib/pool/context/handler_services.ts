import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import { ConfigProvider } from "effect/ConfigProvider";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import * as Metric from "effect/Metric";
import * as Option from "effect/Option";
import { TracerSpanAnnotations } from "effect/References";
import * as Tracer from "effect/Tracer";
import type { ConfigRequest, MetricUpdates, Observations, SpanEnd, SpanStart } from "../../channel/observations.ts";
import type { Payload } from "../../codec/payload.ts";
import type { SpanIds } from "../../codec/trailer.ts";
import { ThreadCrashed } from "../../errors.ts";
import { fork } from "../../platform/effect/fibers.ts";
import { encodeNews } from "../../runner/outcome.ts";

/** Spans that have ended are remembered up to this number, for a child that starts later. */
const ENDED_SPANS = 1024;

const METRICS = {
  Counter: Metric.counter,
  Gauge: Metric.gauge,
  Frequency: Metric.frequency,
  Histogram: Metric.histogram,
  Summary: Metric.summaryWithTimestamp,
};

type Services = Context.Context<never>;

interface Asker {
  readonly name: string;
  reply(id: number, exit: Payload): void;
}

/**
 * Serves Effect handlers with their submitters' `Config`, tracer and metrics, and keeps the spans that stand for
 * theirs. It runs users' code, so call it only outside a decision.
 */
export class HandlerServices {
  readonly #pool: Services;
  /** By the ids that their threads know them by. */
  readonly #open = new Map<string, { readonly span: Tracer.Span; readonly thread: string }>();
  readonly #ended = new Map<string, Tracer.Span>();
  /** By thread and question, the providers that have not answered. */
  readonly #loads = new Map<string, Map<number, Fiber.Fiber<unknown, unknown>>>();

  /** `pool` stands in for a submitter that has no provider, or whose task has ended. */
  constructor(pool: Services) {
    this.#pool = pool;
  }

  /** The span that stands for one of a thread's. */
  spanFor(id: string | undefined): Tracer.Span | undefined {
    return id === undefined ? undefined : this.#open.get(id)?.span ?? this.#ended.get(id);
  }

  loadConfig(submitter: Services | undefined, thread: Asker, { isOwn, id, path }: ConfigRequest): void {
    const loads = this.#loads.get(thread.name) ?? this.#loads.set(thread.name, new Map()).get(thread.name)!;
    if (path === undefined) return loads.get(id)?.interruptUnsafe();
    const context = isOwn ? Context.merge(this.#pool, submitter!) : this.#pool;
    const fiber = fork(context, Effect.suspend(() => Context.get(context, ConfigProvider).load(path)));
    loads.set(id, fiber);
    fiber.addObserver((exit) => loads.delete(id) && thread.reply(id, encodeNews(exit)));
  }

  observe(submitter: Services | undefined, thread: string, { isOwn, list }: Observations): void {
    const context = isOwn ? submitter! : this.#pool;
    for (const observation of list) {
      guarded(context, () => {
        if (observation.what === "spanStart") this.#startSpan(context, thread, observation);
        else if (observation.what === "spanEnd") this.#endSpan(observation);
        else updateMetric(context, observation);
      });
    }
  }

  /** Ends the spans that a thread has left open, and its reading of `Config`. */
  threadEnded(name: string): void {
    const loads = this.#loads.get(name), fibers = [...loads?.values() ?? []];
    this.#loads.delete(name);
    loads?.clear();
    for (const fiber of fibers) fiber.interruptUnsafe();
    for (const [id, { span, thread }] of this.#open) {
      if (thread !== name) continue;
      const crash = new ThreadCrashed({ message: `Thread ${JSON.stringify(name)} ended before this span did` });
      const time = Context.get(this.#pool, Clock.Clock).currentTimeNanosUnsafe();
      this.#open.delete(id);
      guarded(this.#pool, () => span.end(time, Exit.fail(crash)));
    }
  }

  #startSpan(context: Services, thread: string, start: SpanStart): void {
    const { name, kind, root, sampled, time: startTime } = start, own = Context.getOption(context, Tracer.ParentSpan);
    const known = this.spanFor(start.parent?.[1]);
    const isOwn = start.hasLocalParent || Option.getOrUndefined(own)?.spanId === start.parent?.[1];
    const parent = start.parent === undefined
      ? Option.none()
      : known
      ? Option.some(known)
      : isOwn
      ? own
      : Option.some(external(start.parent));
    const options = { name, parent, annotations: Context.empty(), links: [], startTime, kind, root, sampled };
    const span = Context.get(context, Tracer.Tracer).span(options);
    for (const [key, value] of Object.entries(Context.get(context, TracerSpanAnnotations))) span.attribute(key, value);
    this.#open.set(start.id, { span, thread });
  }

  #endSpan({ id, time, exit, attributes, events, links }: SpanEnd): void {
    const span = this.#open.get(id)?.span;
    if (span === undefined) return;
    this.#open.delete(id);
    if (this.#ended.set(id, span).size > ENDED_SPANS) this.#ended.delete(this.#ended.keys().next().value!);
    for (const [key, value] of Object.entries(attributes)) span.attribute(key, value);
    for (const event of events) span.event(...event);
    if (links.length > 0) {
      span.addLinks(links.map(([ids, attributes]) => ({ span: this.spanFor(ids[1]) ?? external(ids), attributes })));
    }
    span.end(time, exit);
  }
}

/** A tracer or a registry that throws is no reason to fail a task, or the host. */
function guarded(context: Services, step: () => void): void {
  try {
    step();
  } catch (error) {
    fork(context, Effect.logError("Failed to pass on a handler's span or metric", Cause.die(error)));
  }
}

function external([traceId, spanId, sampled]: SpanIds): Tracer.ExternalSpan {
  return Tracer.externalSpan({ traceId, spanId, sampled });
}

/** The updates are made again here, so that a metric behaves as if every handler ran on the host. */
function updateMetric(context: Services, { what, metric: { type, id, options }, inputs }: MetricUpdates): void {
  const metric = (METRICS[type] as (id: string, options: object) => Metric.Metric<unknown, unknown>)(id, options);
  for (const input of inputs) metric[`${what}Unsafe`](input, context);
}
