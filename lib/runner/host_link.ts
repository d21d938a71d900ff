/** The services through which Effect handlers reach their submitter's: its `Config`, its tracer and its metrics. */
import type { ConfigProvider, Path } from "effect/ConfigProvider";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Metric } from "effect/Metric";
import * as Option from "effect/Option";
import { Prototype as Pipeable } from "effect/Pipeable";
import * as Tracer from "effect/Tracer";
import type { ConfigRequest, MetricUpdates, Observation, Observations } from "../channel/observations.ts";
import { Kind, Topic } from "../channel/protocol.ts";
import { decode } from "../codec/decode.ts";
import type { Payload } from "../codec/payload.ts";
import { idsOf } from "../codec/trailer.ts";
import { NO_CLASSES } from "../definition.ts";
import { ReferenceKey } from "../platform/effect/effect_ids.ts";
import { suspend } from "../platform/effect/fibers.ts";
import { optionsOf } from "../platform/effect/metric_options.ts";
import { type Cancel, realTimer } from "../platform/time/timers.ts";
import { soon } from "../platform/time/turns.ts";
import { Origin } from "./origin.ts";
import { encodeNews, sendable } from "./outcome.ts";
import type { Questions } from "./questions.ts";
import type { Run } from "./run.ts";

/** Spans and updates of metrics are sent when their task ends, and otherwise after so many or so long. */
const MOST_UNSENT = 512, UNSENT_MILLIS = 100;

// deno-lint-ignore no-explicit-any
type Entry = Metric.Metadata<any, any>;

/** One runner's way to the host's `Config`, and what it has yet to tell the host. */
export class HostLink {
  /** For every fiber of the runner. */
  readonly services: Context.Context<never>;
  readonly #questions: Questions;
  /** Whose the unsent observations are. It also serves a fiber that belongs to no task. */
  #run: Run | undefined;
  #unsent: Array<Observation> = [];
  #unsentCount = 0;
  #cancelTimer: Cancel | undefined;

  constructor(questions: Questions) {
    this.#questions = questions;
    const reference = (key: string): Context.Reference<unknown> =>
      Context.Reference<unknown>(key, { defaultValue: () => 0 });
    this.services = Context.make(reference(ReferenceKey.ConfigProvider), this.#provider((path) => path)).pipe(
      Context.add(reference(ReferenceKey.MetricRegistry), new Registry(this)),
    );
  }

  /** A tracer whose spans go to the run's submitter. */
  tracerFor(run: Run): Tracer.Tracer {
    return { span: (options) => new SentSpan(options, this, run) };
  }

  observe(run: Run | undefined, observation: Observation): void {
    if (run !== undefined && run !== this.#run) {
      this.flush();
      this.#run = run;
    }
    const last = this.#unsent.at(-1) as MetricUpdates | undefined;
    if ("metric" in observation && last?.metric === observation.metric && last.what === observation.what) {
      last.inputs.push(observation.inputs[0]);
    } else this.#unsent.push(observation);
    if (++this.#unsentCount >= MOST_UNSENT) this.flush();
    else this.#cancelTimer ??= realTimer(UNSENT_MILLIS, () => this.flush(), false);
  }

  flush(): void {
    const run = this.#run;
    if (this.#unsentCount === 0 || run === undefined) return;
    const observations: Observations = { isOwn: !run.hasEnded, list: this.#unsent };
    this.#cancelTimer?.();
    [this.#unsent, this.#unsentCount, this.#cancelTimer] = [[], 0, undefined];
    run.send(Kind.Observed, encodeNews(observations));
  }

  /** Effect's own constructor is in a module that would double the time that a thread takes to load Effect. */
  #provider(transform: (path: Path) => Path): ConfigProvider {
    return Object.assign(Object.create(Pipeable), {
      load: (path: Path) => this.#load(transform(path)),
      mapInput: (next: (path: Path) => Path) => this.#provider((path) => next(transform(path))),
    });
  }

  #load(path: Path): Effect.Effect<unknown, unknown> {
    return suspend((resume, fiber) => {
      const origin = fiber.getRef(Origin);
      if (origin === undefined) {
        throw new Error("Cannot read Config from the host as this fiber belongs to no handler or layer");
      }
      const { run } = origin, questions = this.#questions, id = questions.nextId();
      const request: ConfigRequest = { isOwn: !run.hasEnded && !origin.isBuilt, path };
      const receive = (payload: Payload): void => {
        const exit = decode(payload, NO_CLASSES) as Exit.Exit<unknown, unknown>;
        soon(() => resume(exit));
      };
      questions.ask(run, id, Topic.Config, request, { weight: 0, receive });
      return () => questions.forget(id) && questions.tell(run, id, Topic.Withdrawn);
    });
  }
}

class SentSpan extends Tracer.NativeSpan {
  readonly #link: HostLink;
  readonly #run: Run;

  constructor(options: Parameters<Tracer.Tracer["span"]>[0], link: HostLink, run: Run) {
    super(options);
    this.#link = link;
    this.#run = run;
    const { name, kind, root, sampled, startTime: time } = options, parent = Option.getOrUndefined(options.parent);
    const family = { parent: parent && idsOf(parent), hasLocalParent: parent instanceof SentSpan };
    link.observe(run, { what: "spanStart", id: this.spanId, name, ...family, kind, root, sampled, time });
  }

  override end(time: bigint, exit: Exit.Exit<unknown, unknown>): void {
    if (this.status._tag === "Ended") return;
    super.end(time, exit);
    this.#link.observe(this.#run, {
      what: "spanEnd",
      id: this.spanId,
      time,
      exit: Exit.isSuccess(exit) ? Exit.void : exit,
      attributes: sendableValues(this.attributes),
      events: this.events.map(([name, time, attributes]) => [name, time, sendableValues(Object.entries(attributes))]),
      links: this.links.map(({ span, attributes }) => [idsOf(span), sendableValues(Object.entries(attributes))]),
    });
  }
}

export function sendableValues(entries: Iterable<[string, unknown]>): Record<string, unknown> {
  return Object.fromEntries(Array.from(entries, ([key, value]) => [key, sendable(value)]));
}

/** A registry whose metrics tell the host of each update. They keep their thread's own state too. */
class Registry extends Map<string, Entry> {
  readonly #link: HostLink;
  /** Summaries whose first state was spent on finding their options, with the update that it missed. */
  readonly #probed = new Map<string, { readonly metric: MetricUpdates["metric"]; readonly missed: Array<unknown> }>();

  constructor(link: HostLink) {
    super();
    this.#link = link;
  }

  override set(key: string, entry: Entry): this {
    const probed = this.#probed.get(key), { type, id } = entry, empty = entry.hooks.get(Context.empty());
    const metric = probed?.metric ?? { type, id, options: optionsOf(entry) };
    let { hooks } = entry;
    if (type === "Summary" && probed === undefined) {
      // Left out of the registry, it gets a new state at its next use.
      const missed: Array<unknown> = [], update = (input: unknown): void => void missed.push(input);
      this.#probed.set(key, { metric, missed });
      hooks = { get: () => empty, update, modify: update };
    } else {
      for (const input of probed?.missed ?? []) hooks.update(input, Context.empty());
      this.#probed.delete(key);
      super.set(key, entry);
    }
    const telling = (what: "update" | "modify") => (input: unknown, context: Context.Context<never>): void => {
      hooks[what](input, context);
      this.#link.observe(Context.get(context, Origin)?.run, { what, metric, inputs: [input] });
    };
    Object.assign(entry, { hooks: { get: hooks.get, update: telling("update"), modify: telling("modify") } });
    return this;
  }
}
