/** The part of running a task that needs Effect. A thread loads it only for a task set that uses Effect. */
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as LogLevel from "effect/LogLevel";
import * as References from "effect/References";
import * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import * as Tracer from "effect/Tracer";
import { reasonsOf } from "../codec/cause.ts";
import "../codec/effect_values.ts";
import { encode } from "../codec/encode.ts";
import { Uncloneable } from "../codec/payload.ts";
import {
  Kind,
  LOG_LEVEL_MASK,
  LOG_LEVEL_SHIFT,
  type LogEntry,
  type Message,
  type SpanIds,
} from "../channel/protocol.ts";
import { NO_CLASSES, type TaskSet } from "../definition.ts";
import { roundEnder } from "../platform/fibers.ts";
import { errorOf } from "./exit.ts";
import { Origin } from "./origin.ts";
import type { Run } from "./run.ts";
import { interrupted, notCloneable, outgoing, returned, sendable } from "./outcome.ts";

/** What is known about a task once its handler has been called. */
export interface Invocation {
  readonly set: TaskSet;
  readonly flags: number;
  readonly span: SpanIds | undefined;
  readonly run: Run;
}

/** Runs Streams. The module is large, so a thread loads it only once a handler, which has loaded it, returns one. */
type StreamModule = Pick<typeof Stream, "runForEach">;

const forwarder = Logger.make(({ fiber, logLevel, message, cause }) => {
  const { run, kind } = fiber.getRef(Origin)!;
  const annotations = Object.entries(fiber.getRef(References.CurrentLogAnnotations));
  const entry: LogEntry = {
    level: logLevel as LogEntry["level"],
    message: (Array.isArray(message) ? message : [message]).map(sendable),
    reasons: reasonsOf(cause).map(([tag, value]) => [tag, sendable(value)]),
    annotations: Object.fromEntries(annotations.map(([key, value]) => [key, sendable(value)])),
  };
  run.send(run.hasEnded ? Kind.ThreadLog : kind, encode(entry, NO_CLASSES));
});

/** Runs Effect and Stream handlers, and owns the layers of their task sets. */
export class EffectRunner {
  /** For the code that loads no Effect itself. */
  readonly errorOf: typeof errorOf = errorOf;
  readonly #base: Context.Context<never>;
  readonly #scope = Scope.makeUnsafe();
  readonly #layers = Layer.makeMemoMapUnsafe();
  readonly #building = new Map<TaskSet, Promise<void>>();
  readonly #services = new Map<TaskSet, Context.Context<never>>();
  #streams: StreamModule | undefined;

  constructor(base: Context.Context<never> = Context.empty(), streams?: StreamModule) {
    this.#base = Context.add(base, Logger.CurrentLoggers, new Set([forwarder]));
    this.#streams = streams;
  }

  /** True once a task set's layer has been built. */
  provides(set: TaskSet): boolean {
    return this.#services.has(set);
  }

  /** Builds a task set's layer, once. After a failure, the next task tries again. */
  provide(set: TaskSet, threadData: unknown, run: Run): Promise<void> {
    const building = this.#building.get(set) ?? this.#build(set, threadData, run);
    this.#building.set(set, building);
    building.catch(() => this.#building.delete(set));
    return building;
  }

  /** Runs what a handler returned, in a Scope of its own. */
  async run(output: unknown, { set, flags, span, run }: Invocation): Promise<Message> {
    let effect = output as Effect.Effect<unknown, unknown, Scope.Scope>;
    if (!Effect.isEffect(output)) {
      this.#streams ??= await import("effect/Stream");
      const endRound = roundEnder();
      effect = this.#streams.runForEach(output as Stream.Stream<unknown>, (element) => {
        run.send(Kind.Element, outgoing(element, set.classes));
        const credit = run.spend();
        if (run.isInterrupted) return Effect.interrupt;
        return credit ? Effect.andThen(Effect.promise(() => credit), endRound()) : endRound();
      });
    }
    let context = Context.add(this.#services.get(set) ?? this.#base, Origin, { run, kind: Kind.TaskLog });
    const level = LogLevel.values[(flags & LOG_LEVEL_MASK) >> LOG_LEVEL_SHIFT];
    if (level !== "Info") context = Context.add(context, References.MinimumLogLevel, level);
    if (span !== undefined) {
      const [traceId, spanId, sampled] = span;
      context = Context.add(context, Tracer.ParentSpan, Tracer.externalSpan({ traceId, spanId, sampled }));
    }
    const fiber = Effect.runForkWith(context)(Effect.scoped(effect));
    if (fiber.pollUnsafe() === undefined) run.onAbort(() => fiber.interruptUnsafe());
    return await new Promise((resolve) => fiber.addObserver((exit) => resolve(outcomeOf(exit, set))));
  }

  /** Releases the layers. A finalizer's failure is logged. */
  async close(): Promise<void> {
    await Effect.runPromise(Scope.close(this.#scope, Exit.void));
  }

  async #build(set: TaskSet, threadData: unknown, run: Run): Promise<void> {
    const layer: Layer.Layer<never, unknown> = typeof set.layer === "function" && !Layer.isLayer(set.layer)
      ? set.layer(threadData)
      : set.layer;
    const context = Context.add(this.#base, Origin, { run, kind: Kind.ThreadLog });
    const scope = Scope.makeUnsafe();
    const release = Scope.close(scope, Exit.void).pipe(
      Effect.catchCause((cause) => Effect.logError("Failed to release a thread's layer", cause)),
      Effect.provideContext(context),
    );
    const services = await Layer.buildWithMemoMap(layer, this.#layers, scope).pipe(
      Effect.onExit((exit) => Exit.isSuccess(exit) ? Scope.addFinalizer(this.#scope, release) : release),
      Effect.runPromiseWith(context),
    );
    this.#services.set(set, Context.merge(this.#base, services));
  }
}

function outcomeOf(exit: Exit.Exit<unknown, unknown>, { classes }: TaskSet): Message {
  if (Exit.isSuccess(exit)) return returned(exit.value, classes);
  const reasons = reasonsOf(exit.cause);
  if (reasons.length === 0) return interrupted();
  const error = Cause.squash(exit.cause);
  if (error instanceof Uncloneable) return notCloneable(error, "element");
  try {
    return { kind: Kind.Failed, payload: outgoing(reasons, classes) };
  } catch (refusal) {
    // The last steps lead through the list of reasons, which the user never saw.
    if (refusal instanceof Uncloneable) refusal.path.splice(-3);
    return notCloneable(refusal, "error", error);
  }
}
