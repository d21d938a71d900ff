/** The part of running a task that needs Effect. A thread loads it only for a task set that uses Effect. */
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import type * as Logger from "effect/Logger";
import * as LogLevel from "effect/LogLevel";
import * as References from "effect/References";
import * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import * as Tracer from "effect/Tracer";
import { reasonsOf } from "../codec/cause.ts";
import "../codec/effect_values.ts";
import { encode } from "../codec/encode.ts";
import { Flag, Kind, LOG_LEVEL_MASK, LOG_LEVEL_SHIFT, type LogEntry, type Message } from "../channel/protocol.ts";
import { loadEffect } from "../codec/load_effect.ts";
import { Uncloneable } from "../codec/refusal.ts";
import type { Heritage } from "../codec/trailer.ts";
import type { TaskSet } from "../definition.ts";
import { cutChain } from "../platform/effect/async_context.ts";
import { makeLogger } from "../platform/effect/logger.ts";
import { errorOf } from "./exit.ts";
import { HostLink, sendableValues } from "./host_link.ts";
import { Origin } from "./origin.ts";
import type { Questions } from "./questions.ts";
import type { Run } from "./run.ts";
import { encodeNews, interrupted, notCloneable, outgoing, returned, sendable, threw } from "./outcome.ts";

/** What is known about a task once its handler has been called. */
export interface Invocation {
  readonly set: TaskSet;
  readonly flags: number;
  readonly heritage: Heritage | undefined;
  readonly run: Run;
}

type HandlerEffect = Effect.Effect<unknown, unknown, Scope.Scope>;

/** Runs Streams. The module is large, so a thread loads it only once a handler, which has loaded it, returns one. */
type StreamModule = Pick<typeof Stream, "runForEach">;

function log({ fiber, logLevel, message, cause }: Logger.Options<unknown>): void {
  const { run, kind, link } = fiber.getRef(Origin)!, { span } = fiber.cache;
  const entry: LogEntry = {
    level: logLevel as LogEntry["level"],
    message: (Array.isArray(message) ? message : [message]).map(sendable),
    reasons: reasonsOf(cause).map(([tag, value]) => [tag, sendable(value)]),
    annotations: sendableValues(Object.entries(fiber.getRef(References.CurrentLogAnnotations))),
    span: span?.spanId,
  };
  link.flush();
  run.send(run.hasEnded ? Kind.ThreadLog : kind, encodeNews(entry));
}

const forwarder = makeLogger(log);

/** Runs Effect and Stream handlers, and owns the layers of their task sets. */
export class EffectRunner {
  /** For the code that loads no Effect itself. */
  readonly errorOf: typeof errorOf = errorOf;
  readonly loadEffect: typeof loadEffect = loadEffect;
  readonly link: HostLink;
  readonly #base: Context.Context<never>;
  readonly #scope = Scope.makeUnsafe();
  readonly #layers = Layer.makeMemoMapUnsafe();
  readonly #building = new Map<TaskSet, Promise<void>>();
  readonly #services = new Map<TaskSet, Context.Context<never>>();
  #streams: StreamModule | undefined;

  constructor(questions: Questions, base: Context.Context<never> = Context.empty(), streams?: StreamModule) {
    this.link = new HostLink(questions);
    this.#base = Context.add(Context.merge(base, this.link.services), References.CurrentLoggers, new Set([forwarder]));
    this.#streams = streams;
  }

  /** True once a task set's layer has been built. */
  provides(set: TaskSet): boolean {
    return this.#services.has(set);
  }

  /** Builds a task set's layer, once. After a failure, the next task tries again. */
  provide(set: TaskSet, layer: unknown, threadData: unknown, run: Run, flags: number): Promise<void> {
    const building = this.#building.get(set) ?? this.#build(set, layer, threadData, run, flags);
    this.#building.set(set, building);
    building.catch(() => this.#building.delete(set));
    return building;
  }

  /** Runs what a handler returned, in a Scope of its own. An Effect that never waits gets a synchronous answer. */
  run(output: unknown, invocation: Invocation): Message | Promise<Message> {
    if (Effect.isEffect(output)) return this.#runEffect(output as HandlerEffect, invocation);
    return this.#runStream(output as Stream.Stream<unknown>, invocation);
  }

  /** An Effect that runs `open` in a Scope which outlasts the task, and tells `keep` of its value and how to close that. */
  inOwnScope(open: unknown, keep: (value: unknown, close: () => Promise<void>) => void): unknown {
    return Effect.withFiber(({ context }) => {
      const scope = Scope.makeUnsafe(),
        close = (): Promise<void> => Effect.runPromiseWith(context)(Scope.close(scope, Exit.void));
      return Scope.provide(open as HandlerEffect, scope).pipe(
        Effect.map((value) => keep(value, close)),
        Effect.onError((cause) => Scope.close(scope, Exit.failCause(cause))),
      );
    });
  }

  /** Releases the layers. A finalizer's failure is logged. */
  async close(): Promise<void> {
    await Effect.runPromise(Scope.close(this.#scope, Exit.void));
    this.link.flush();
  }

  async #runStream(stream: Stream.Stream<unknown>, invocation: Invocation): Promise<Message> {
    this.#streams ??= await import("effect/Stream");
    const { run, set } = invocation;
    const sendAll = this.#streams.runForEach(stream, (element) => {
      run.send(Kind.Element, outgoing(element, set.classes));
      const credit = run.spend();
      if (run.isInterrupted) return Effect.interrupt;
      cutChain();
      return credit ? Effect.promise(() => credit) : Effect.void;
    });
    return await this.#runEffect(sendAll, invocation);
  }

  #runEffect(effect: HandlerEffect, { set, flags, heritage, run }: Invocation): Message | Promise<Message> {
    let context = this.#contextOf(this.#services.get(set) ?? this.#base, run, flags, Kind.TaskLog);
    const level = LogLevel.values[(flags & LOG_LEVEL_MASK) >> LOG_LEVEL_SHIFT];
    if (level !== "Info") context = Context.add(context, References.MinimumLogLevel, level);
    if (heritage?.span !== undefined) {
      const [traceId, spanId, sampled] = heritage.span;
      context = Context.add(context, Tracer.ParentSpan, Tracer.externalSpan({ traceId, spanId, sampled }));
    }
    for (const reference of set.inherit as ReadonlyArray<Context.Reference<unknown>>) {
      if (heritage && reference.key in heritage.values) {
        context = Context.add(context, reference, heritage.values[reference.key]);
      }
    }
    const fiber = Effect.runForkWith(context)(Effect.scoped(effect));
    const exit = fiber.pollUnsafe();
    if (exit !== undefined) return this.#conclude(exit, set);
    run.onAbort(() => fiber.interruptUnsafe());
    return new Promise((resolve) => fiber.addObserver((exit) => resolve(this.#conclude(exit, set))));
  }

  #conclude(exit: Exit.Exit<unknown, unknown>, set: TaskSet): Message {
    this.link.flush();
    return outcomeOf(exit, set);
  }

  #contextOf(services: Context.Context<never>, run: Run, flags: number, kind: Kind): Context.Context<never> {
    const context = Context.add(services, Origin, { run, kind, isBuilt: false, link: this.link });
    const sendsSpans = flags & Flag.Spans && Context.get(services, Tracer.Tracer) === Tracer.nativeTracer;
    return sendsSpans ? Context.add(context, Tracer.Tracer, this.link.tracerFor(run)) : context;
  }

  async #build(set: TaskSet, given: unknown, threadData: unknown, run: Run, flags: number): Promise<void> {
    const layer: Layer.Layer<never, unknown> = typeof given === "function" && !Layer.isLayer(given)
      ? given(threadData)
      : given;
    const context = this.#contextOf(this.#base, run, flags, Kind.ThreadLog);
    const scope = Scope.makeUnsafe();
    const release = Scope.close(scope, Exit.void).pipe(
      Effect.catchCause((cause) => Effect.logError("Failed to release a thread's layer", cause)),
      Effect.provideContext(context),
    );
    const services = await Layer.buildWithMemoMap(layer, this.#layers, scope).pipe(
      Effect.onExit((exit) => Exit.isSuccess(exit) ? Scope.addFinalizer(this.#scope, release) : release),
      Effect.runPromiseWith(context),
    ).finally(() => this.link.flush());
    Context.get(context, Origin)!.isBuilt = true;
    // What the layer was built with may be among its services, and belongs to the task that caused that.
    const isLent = Context.get(services, Tracer.Tracer) === Context.get(context, Tracer.Tracer);
    this.#services.set(set, Context.merge(this.#base, isLent ? Context.omit(Tracer.Tracer)(services) : services));
  }
}

function outcomeOf(exit: Exit.Exit<unknown, unknown>, { classes }: TaskSet): Message {
  if (Exit.isSuccess(exit)) return returned(exit.value, classes);
  const reasons = reasonsOf(exit.cause);
  if (reasons.length === 0) return interrupted();
  const error = Cause.squash(exit.cause);
  if (error instanceof Uncloneable) return notCloneable(error, "element");
  try {
    if (reasons.every(([tag]) => tag === "Fail")) return { kind: Kind.Failed, payload: outgoing(reasons, classes) };
    // A defect always arrives. A typed failure beside it must still be whole, or its type would lie.
    encode(reasons.filter(([tag]) => tag === "Fail"), classes);
    return threw(reasons, classes, Kind.Failed);
  } catch (refusal) {
    // The last steps lead through the list of reasons, which the user never saw.
    if (refusal instanceof Uncloneable) refusal.path.splice(-3);
    return notCloneable(refusal, "error", error);
  }
}
