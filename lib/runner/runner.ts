import { type EffectPart, NeedsEffect, needsEffect } from "../codec/built_in.ts";
import { decode, Decoder, loneNumber } from "../codec/decode.ts";
import { encode, nothing } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { Heritage, readTrailer } from "../codec/trailer.ts";
import { Flag, Kind, type Message, type Request } from "../channel/protocol.ts";
import {
  type Address,
  type Classes,
  type Definition,
  findDefinition,
  findServed,
  NO_CLASSES,
  type TaskSet,
} from "../definition.ts";
import { isOfEffect } from "../platform/effect/effect_ids.ts";
import { OnDemand } from "../platform/on_demand.ts";
import { launch } from "../platform/threads/launch.ts";
import { remedyFor } from "../platform/threads/importing.ts";
import { withStacksAbove } from "../platform/stacks.ts";
import { graceTimer } from "../platform/time/timers.ts";
import type { Actors } from "./actors.ts";
import { Callbacks } from "./callbacks.ts";
import type { EffectRunner, Invocation } from "./effect_runner.ts";
import { Questions } from "./questions.ts";
import type { Run } from "./run.ts";
import {
  fault,
  InSteps,
  interrupted,
  notCloneable,
  notReady,
  type Outcome,
  returned,
  summary,
  threw,
} from "./outcome.ts";
import { Setups } from "./setups.ts";

/** Imports the module of {@linkcode EffectRunner}. */
export type ImportEffects = () => Promise<{ readonly EffectRunner: new (questions: Questions) => EffectRunner }>;

export const actorModule: OnDemand<typeof import("./actors.ts")> = new OnDemand(() => import("./actors.ts"));

/** Undefined, now or later, while a stream goes on. */
type StreamStep = Message | undefined | Promise<Message | undefined>;

/**
 * Runs tasks: finds the handler, decodes the input, and encodes how it ended. Threads, the inline
 * factory and `callerRuns` all run their tasks through this class.
 */
export class Runner {
  readonly questions: Questions = new Questions();
  /** Brackets the loading of code that no run waits for. False if the thread is condemned. */
  setLoading: (loading: boolean) => boolean = () => true;
  readonly #ready: Array<Definition | undefined> = [];
  /** What importing each of these modules threw. The runtime would throw it again without trying. */
  readonly #failedImports = new Map<string, unknown>();
  readonly #importModule: (address: Address) => unknown;
  readonly #importEffects: ImportEffects | undefined;
  readonly #setups = new Setups();
  #effects: EffectRunner | undefined;
  #actors: Actors | undefined;
  /** While an input is decoded: its run, and the callbacks in it. */
  #reading: Run | undefined;
  #callbacks: Callbacks | undefined;
  #encodedThreadData: Payload | undefined;
  #threadData: unknown;

  /** `effects` has `make` where Effect is loaded already. */
  constructor(
    threadData: Payload,
    importModule: (address: Address) => unknown,
    effects: ImportEffects | { make(questions: Questions): EffectRunner },
  ) {
    this.#encodedThreadData = threadData;
    if (typeof effects === "function") this.#importEffects = effects;
    else this.#effects = effects.make(this.questions);
    this.#importModule = importModule;
  }

  /**
   * Never throws or rejects. A synchronous handler gets a synchronous answer. The handler is called from here, so
   * that the stack of what it throws can end there.
   */
  run(request: Request, run: Run, definition: Definition | undefined = this.#ready[request.definition.id]): Outcome {
    if (definition === undefined) return this.#afterPreparing(request, run);
    if (run.isInterrupted) return interrupted();
    const { flags, payload } = request, { set } = definition, { classes } = set;
    let input: unknown, heritage: Heritage | undefined;
    try {
      if ((input = loneNumber(payload)) === undefined) {
        const decoder = new Decoder(payload, classes, this.#stubFor);
        this.#reading = run;
        input = decoder.outermost();
        this.#reading = this.#callbacks = undefined;
        if (!decoder.isAtEnd) heritage = new Heritage(readTrailer(decoder), set);
      }
    } catch (error) {
      return needsEffect(error) ? this.#callWithEffect(error, definition, request, run) : notCloneable(error, "input");
    }

    run.begin(this.#threadData, heritage);
    if (heritage !== undefined) return this.#callWithin(definition, input, { set, flags, heritage, run });
    try {
      const output = definition.handler(input, run);
      // A service's key is both a function and an Effect.
      const isPrimitive = typeof output !== "object" && typeof output !== "function";
      if (isPrimitive && !(flags & Flag.Stream)) return returned(output, classes);
      return this.#conclude(output, { set, flags, heritage, run });
    } catch (error) {
      return handlerThrew(error, classes);
    }
  }

  /** The same for a subtask that this thread has made, and whose module it has. The host does not watch it start. */
  runHere(request: Request & { readonly definition: Definition }, run: Run, startTimeout: number): Outcome {
    const { definition } = request;
    try {
      // It must not depend on being stolen whether a subtask can run.
      if (launch !== undefined) findServed(definition);
    } catch (error) {
      return startFailure(`load from ${launch!.entry}`)(error)();
    }
    if (this.#hasServices(definition)) return this.run(request, run, definition);
    return this.#afterLoading(run, () =>
      new Promise((resolve) => {
        const late = notReady(startTimeout);
        const cancel = graceTimer(startTimeout, () => resolve(startFailure("build its layer")(new Error(late))));
        this.#provide(definition, request, run).then(resolve).finally(cancel);
      }));
  }

  /** The pool's error for a fault. Throws `NeedsEffect` until Effect has been loaded. */
  errorOf(name: string, kind: Kind, content: unknown): unknown {
    if (this.#effects === undefined) throw new NeedsEffect();
    return this.#effects.errorOf(name, kind, content);
  }

  async loadEffects(part: EffectPart = "values"): Promise<EffectRunner> {
    const module = this.#effects ? undefined : await this.#importEffects!();
    const effects = this.#effects ??= new module!.EffectRunner(this.questions);
    if (part === "config") await effects.loadEffect(part);
    return effects;
  }

  /** Takes the host's answer to a handler's question. */
  reply(id: number, payload: Payload): void {
    this.questions.reply(id, payload);
  }

  /** Closes the actors, and releases the layers and the setups. */
  async close(): Promise<void> {
    await this.#actors?.close();
    await this.#effects?.close();
    await this.#setups.close();
  }

  protected layerOf(set: TaskSet): unknown {
    return set.layer;
  }

  /** Called before a handler is given a promise that may be cancelled. */
  protected expectCancellations(): void {}

  readonly #stubFor = (id: number, classes: Classes): object => {
    this.expectCancellations();
    if (this.#callbacks?.run !== this.#reading) this.#callbacks = new Callbacks(this, this.#reading!, classes);
    return this.#callbacks!.stub(id);
  };

  #afterPreparing(request: Request, run: Run): Outcome {
    return this.#afterLoading(run, () => this.#prepare(request, run));
  }

  #callWithEffect(need: unknown, definition: Definition, request: Request, run: Run): Outcome {
    return this.#withEffect(needsEffect(need), run, () => this.run(request, run, definition));
  }

  #conclude(output: unknown, invocation: Invocation): Outcome {
    const { run, set: { classes } } = invocation;
    if (output instanceof InSteps) return output.run((step, isLast) => this.#step(step, invocation, isLast));
    const streams = (invocation.flags & Flag.Stream) !== 0;
    if (streams ? isOfEffect("Stream", output) : isOfEffect("Effect", output)) {
      const next = (effects: EffectRunner): Outcome => effects.run(output, invocation);
      return this.#effects ? next(this.#effects) : this.#withEffect("values", run, next);
    }
    if (streams) return this.#sendElements(output as Iterable<unknown>, run, classes);
    if (!isThenable(output)) return returned(output, classes);
    return Promise.resolve(output).then(
      (value) => returned(value, classes),
      (error) => handlerThrew(error, classes),
    );
  }

  #callWithin({ handler }: Definition, input: unknown, invocation: Invocation): Outcome {
    return invocation.heritage!.within(() => this.#step(() => handler(input, invocation.run), invocation, true));
  }

  #step(step: () => unknown, invocation: Invocation, isLast: boolean): Outcome {
    try {
      return this.#conclude(step(), isLast ? invocation : { ...invocation, flags: invocation.flags & ~Flag.Stream });
    } catch (error) {
      return handlerThrew(error, invocation.set.classes);
    }
  }

  /** Sends what a generator yields. Leaving the loop early runs the generator's `finally` blocks. */
  async #sendElements(
    elements: Iterable<unknown> | AsyncIterable<unknown>,
    run: Run,
    classes: Classes,
  ): Promise<Message> {
    try {
      const boxed = Object(elements);
      // An Effect is iterable too, for the sake of `yield*`.
      if (!(Symbol.iterator in boxed || Symbol.asyncIterator in boxed) || isOfEffect("Effect", boxed)) {
        throw new TypeError("Cannot stream as the handler is no generator and returns no Stream; use 'run'");
      }
      if (Symbol.asyncIterator in boxed) {
        for await (const value of elements) {
          const next = sendElement(value, run, classes), end = next && await next;
          if (end !== undefined) return end;
        }
      } else {
        // Awaiting each element would take longer than sending it.
        for (const value of elements as Iterable<unknown>) {
          const next = sendElement(isThenable(value) ? await value : value, run, classes),
            end = next && await next;
          if (end !== undefined) return end;
        }
      }
      return returned(undefined, classes);
    } catch (error) {
      return handlerThrew(error, classes);
    }
  }

  #withEffect(part: EffectPart | undefined, run: Run, next: (effects: EffectRunner) => Outcome): Outcome {
    // Once the handler has run, the task must not be said to have failed to start.
    const onFailure = run.hasBegun ? (error: unknown) => () => threw(error, NO_CLASSES) : startFailure("load Effect");
    return this.#afterLoading(run, () => this.loadEffects(part).then((effects) => () => next(effects), onFailure));
  }

  /** `load` gives what to do next. A condemned thread loads nothing, since the stop on its way could panic Deno. */
  async #afterLoading(run: Run, load: () => Promise<() => Outcome>): Promise<Message> {
    if (!run.setLoading(true)) return interrupted();
    run.send(Kind.Loading, encode(run.hasBegun, NO_CLASSES));
    const next = await load();
    if (!run.setLoading(false) || run.isInterrupted) return interrupted();
    run.send(run.hasBegun ? Kind.Started : Kind.Loaded, nothing());
    return next();
  }

  /** Does what the first task of a definition needs, and returns what to do next. */
  async #prepare(request: Request, run: Run): Promise<() => Outcome> {
    const address = request.definition, { url } = address;
    const action = launch === undefined ? `load ${url}` : `load from ${launch.entry}`;
    if (this.#failedImports.has(url)) {
      return startFailure(action, Kind.StillNotLoaded, url)(this.#failedImports.get(url));
    }
    try {
      await this.#importModule(address);
    } catch (error) {
      this.#failedImports.set(url, error);
      return startFailure(action, Kind.LoadFailed, url)(error);
    }
    try {
      const { member } = address, name = member?.of ?? address.name;
      let definition = findServed({ ...address, name }) ?? findDefinition(url, name);
      if (definition === undefined) {
        throw new Error("Importing the module does not define the task; call 'defineTasks' at its top level");
      }
      if (member !== undefined) {
        const { Actors } = actorModule.value ?? await actorModule.load();
        definition = (this.#actors ??= new Actors(this)).bind(definition, member);
      }
      await this.#decodeThreadData();
      const next = await this.#provide(definition, request, run);
      if (this.#hasServices(definition)) this.#ready[address.id] = definition;
      return next;
    } catch (error) {
      return startFailure(action)(error);
    }
  }

  #hasServices({ set }: Definition): boolean {
    return this.#setups.isOpen(set) && (this.layerOf(set) === undefined || this.#effects?.provides(set) === true);
  }

  /** Runs the setup of a task's set and builds its layer, if it has those, and returns what to do next. */
  async #provide(definition: Definition, request: Request, run: Run): Promise<() => Outcome> {
    const { set } = definition;
    try {
      if (!this.#setups.isOpen(set)) await this.#setups.open(set, this.#threadData, run);
    } catch (error) {
      return startFailure("run its setup")(error);
    }
    try {
      const layer = this.layerOf(set);
      if (layer !== undefined) {
        await (await this.loadEffects()).provide(set, layer, this.#threadData, run, request.flags);
      }
      return () => this.run(request, run, definition);
    } catch (error) {
      return startFailure("build its layer")(error);
    }
  }

  async #decodeThreadData(): Promise<void> {
    const payload = this.#encodedThreadData;
    if (payload === undefined) return;
    try {
      this.#threadData = decode(payload, NO_CLASSES);
      this.#encodedThreadData = undefined;
    } catch (error) {
      if (!needsEffect(error)) throw error;
      await this.loadEffects(needsEffect(error));
      await this.#decodeThreadData();
    }
  }
}

function handlerThrew(error: unknown, classes: Classes): Message {
  return withStacksAbove(import.meta.url, () => threw(error, classes));
}

/** Gives the outcome, if this element ends the stream. */
function sendElement(value: unknown, run: Run, classes: Classes): StreamStep {
  const message = returned(value, classes, Kind.Element);
  if (message.kind !== Kind.Element) return message;
  run.send(Kind.Element, message.payload);
  const credit = run.spend();
  return credit === undefined ? endIfInterrupted(run) : credit.then(() => endIfInterrupted(run));
}

function endIfInterrupted(run: Run): Message | undefined {
  if (!run.isInterrupted) return undefined;
  run.listen();
  return interrupted();
}

function isThenable(value: unknown): boolean {
  return typeof value === "object" && typeof (value as PromiseLike<unknown> | null)?.then === "function";
}

function startFailure(action: string, kind: Kind = Kind.StartFailed, url?: string): (error: unknown) => () => Message {
  return (error) => () =>
    fault(kind, `failed to ${action}: ${summary(error)}${url ? remedyFor(error, url) : ""}`, error);
}
