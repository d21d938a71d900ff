import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import type { ConfigProvider } from "effect/ConfigProvider";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import * as Metric from "effect/Metric";
import * as Option from "effect/Option";
import { TracerSpanAnnotations } from "effect/References";
import * as Tracer from "effect/Tracer";
import type { ConfigRequest, MetricUpdates, Observations, SpanEnd, SpanStart } from "../../channel/observations.ts";
import { Kind, type LogEntry, type Message, Topic } from "../../channel/protocol.ts";
import { causeOf } from "../../codec/cause.ts";
import { decode } from "../../codec/decode.ts";
import type { SpanIds } from "../../codec/trailer.ts";
import { NO_CLASSES } from "../../definition.ts";
import { ThreadCrashed } from "../../errors.ts";
import type { Actions } from "../../lifecycle/actions.ts";
import { fork, loaded } from "../../platform/effect/fibers.ts";
import { OnDemand } from "../../platform/on_demand.ts";
import { encodeNews } from "../../runner/outcome.ts";
import type { Telemetry } from "../telemetry.ts";
import type { Question, Sender } from "./questions.ts";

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

export const configProviders: OnDemand<typeof ConfigProvider> = new OnDemand(() =>
  import("effect/ConfigProvider").then((module) => module.ConfigProvider)
);

/** Serves Effect handlers with their submitters' loggers, `Config`, tracer and metrics. Their spans are made again here. */
export class HandlerServices {
  readonly #pool: Services;
  readonly #actions: Actions;
  readonly #telemetry: Telemetry;
  /** By the ids that their threads know them by. */
  readonly #open = new Map<string, { readonly span: Tracer.Span; readonly thread: string }>();
  readonly #ended = new Map<string, Tracer.Span>();
  /** By thread and question, the providers that have not answered. */
  readonly #loads = new Map<string, Map<number, Fiber.Fiber<unknown, unknown>>>();

  /** `pool` stands in for a submitter that has no provider, or whose task has ended. */
  constructor(pool: Services, actions: Actions, telemetry: Telemetry) {
    this.#pool = pool;
    this.#actions = actions;
    this.#telemetry = telemetry;
  }

  /** Acts on a message, after the current decision. False if it is about something else. */
  hear(submitter: Services | undefined, sender: Sender, { kind, payload }: Message): boolean {
    const isLog = kind === Kind.TaskLog || kind === Kind.ThreadLog;
    if (!isLog && kind !== Kind.Observed) return false;
    const content = decode(payload, NO_CLASSES) as never;
    this.#actions.later(() => {
      if (isLog) this.#log(kind === Kind.TaskLog ? submitter : undefined, sender.name, content);
      else this.#observe(submitter, sender.name, content);
    });
    return true;
  }

  /** The span that stands for one of a thread's. */
  #spanFor(id: string | undefined): Tracer.Span | undefined {
    return id === undefined ? undefined : this.#open.get(id)?.span ?? this.#ended.get(id);
  }

  #log(
    submitter: Services | undefined,
    thread: string,
    { level, message, reasons, annotations, span }: LogEntry,
  ): void {
    const text = Effect.logWithLevel(level)(...message, causeOf(reasons)), parent = this.#spanFor(span);
    const entry = Effect.annotateLogs(text, { ...annotations, thread });
    this.#telemetry.log(parent === undefined ? entry : Effect.withParentSpan(entry, parent), submitter);
  }

  /** Answers a question about `Config`. False if it is about something else. */
  readonly loadConfig = ({ sender, job, id, topic, decoder }: Question): boolean => {
    if (topic !== Topic.Config && topic !== Topic.Withdrawn) return false;
    const loads = this.#loads.get(sender.name) ?? this.#loads.set(sender.name, new Map()).get(sender.name)!;
    if (topic === Topic.Withdrawn) return loads.get(id)?.interruptUnsafe(), true;
    const { isOwn, path } = decoder.outermost() as ConfigRequest;
    const context = isOwn ? Context.merge(this.#pool, job!.submission.context) : this.#pool;
    const fiber = fork(context, Effect.flatMap(loaded(configProviders), (key) => Context.get(context, key).load(path)));
    loads.set(id, fiber);
    fiber.addObserver((exit) => loads.delete(id) && sender.thread?.reply(id, encodeNews(exit)));
    return true;
  };

  #observe(submitter: Services | undefined, thread: string, { isOwn, list }: Observations): void {
    const context = isOwn ? submitter! : this.#pool;
    for (const observation of list) {
      guarded(context, () => {
        if (observation.what === "spanStart") this.#startSpan(context, thread, observation);
        else if (observation.what === "spanEnd") this.#endSpan(observation);
        else updateMetric(context, observation);
      });
    }
  }

  /** Ends the spans that a thread has left open, and its reading of `Config`. It runs users' code. */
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
    const known = this.#spanFor(start.parent?.[1]);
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
      span.addLinks(links.map(([ids, attributes]) => ({ span: this.#spanFor(ids[1]) ?? external(ids), attributes })));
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
