import { decode, Decoder, NeedsEffect } from "../codec/decode.ts";
import { nothing } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { Flag, Kind, type Message, type Request, type SpanIds } from "../channel/protocol.ts";
import { type Address, type Classes, type Definition, findDefinition, NO_CLASSES } from "../definition.ts";
import { EffectId } from "../platform/effect_ids.ts";
import type { EffectRunner, Invocation } from "./effect_runner.ts";
import type { Run } from "./run.ts";
import { fault, interrupted, notCloneable, outgoing, returned, summary, threw } from "./outcome.ts";

type Outcome = Message | Promise<Message>;

/**
 * Runs tasks: finds the handler, decodes the input, and encodes how it ended. Threads, the inline
 * factory and `callerRuns` all run their tasks through this class.
 */
export class Runner {
  readonly #ready: Array<Definition | undefined> = [];
  /** What importing each of these modules threw. The runtime would throw it again without trying. */
  readonly #failedImports = new Map<string, unknown>();
  readonly #importModule: (address: Address) => unknown;
  #effects: EffectRunner | undefined;
  #encodedThreadData: Payload | undefined;
  #threadData: unknown;

  /** Pass `effects` where Effect is loaded already. */
  constructor(threadData: Payload, importModule: (address: Address) => unknown, effects?: EffectRunner) {
    this.#encodedThreadData = threadData;
    this.#effects = effects;
    this.#importModule = importModule;
  }

  /** Never throws or rejects. A synchronous handler gets a synchronous answer. */
  run(request: Request, run: Run): Outcome {
    const definition = this.#ready[request.definition.id];
    if (definition === undefined) return this.#afterLoading(run, () => this.#prepare(request, run));
    return this.#call(definition, request, run);
  }

  /** The same for a subtask that this thread has made, and whose module it therefore has. */
  runHere(request: Request & { readonly definition: Definition }, run: Run): Outcome {
    const { definition } = request;
    if (this.#hasServices(definition)) return this.#call(definition, request, run);
    return this.#afterLoading(run, () => this.#provide(definition, request, run));
  }

  /** The pool's error for a fault. Throws `NeedsEffect` until Effect has been loaded. */
  errorOf(name: string, kind: Kind, content: unknown): unknown {
    if (this.#effects === undefined) throw new NeedsEffect();
    return this.#effects.errorOf(name, kind, content);
  }

  async loadEffects(): Promise<EffectRunner> {
    const module = this.#effects ? undefined : await import("./effect_runner.ts");
    return this.#effects ??= new module!.EffectRunner();
  }

  /** Releases the layers. */
  async close(): Promise<void> {
    await this.#effects?.close();
  }

  #call(definition: Definition, request: Request, run: Run): Outcome {
    if (run.isInterrupted) return interrupted();
    const { flags, payload } = request, classes = definition.set.classes;
    let input: unknown, span: SpanIds | undefined;
    try {
      if (flags & Flag.Traced) {
        const decoder = new Decoder(payload, classes);
        input = decoder.value();
        span = decoder.value() as SpanIds;
      } else input = decode(payload, classes);
    } catch (error) {
      if (!(error instanceof NeedsEffect)) return notCloneable(error, "input");
      return this.#withEffects(run, () => this.#call(definition, request, run), startFailure("load Effect"));
    }

    if (flags & Flag.Timed) run.send(Kind.Started, nothing());
    run.begin(this.#threadData, span);
    try {
      const output = definition.handler(input, run);
      if (typeof output !== "object" && !(flags & Flag.Stream)) return returned(output, classes);
      return this.#conclude(output, { set: definition.set, flags, span, run });
    } catch (error) {
      return threw(error, classes);
    }
  }

  #conclude(output: unknown, invocation: Invocation): Outcome {
    const { run, set: { classes } } = invocation;
    // deno-lint-ignore no-explicit-any
    const shape = output as any;
    const streams = (invocation.flags & Flag.Stream) !== 0;
    if (shape?.[streams ? EffectId.Stream : EffectId.Effect] !== undefined) {
      return this.#withEffects(
        run,
        (effects) => effects.run(output, invocation),
        (error) => () => threw(error, classes),
      );
    }
    if (streams) return sendElements(shape, run, classes);
    if (typeof shape?.then !== "function") return returned(output, classes);
    return Promise.resolve(output).then((value) => returned(value, classes), (error) => threw(error, classes));
  }

  #withEffects(
    run: Run,
    next: (effects: EffectRunner) => Outcome,
    onFailure: (error: unknown) => () => Message,
  ): Outcome {
    if (this.#effects !== undefined) return next(this.#effects);
    return this.#afterLoading(
      run,
      () => this.loadEffects().then((effects) => () => next(effects), onFailure),
    );
  }

  /** `load` gives what to do next. A condemned thread loads nothing, since the stop on its way could panic Deno. */
  async #afterLoading(run: Run, load: () => Promise<() => Outcome>): Promise<Message> {
    if (!run.setLoading(true)) return interrupted();
    run.send(Kind.Loading, nothing());
    const next = await load();
    if (!run.setLoading(false) || run.isInterrupted) return interrupted();
    run.send(Kind.Started, nothing());
    return next();
  }

  /** Does what the first task of a definition needs, and returns what to do next. */
  async #prepare(request: Request, run: Run): Promise<() => Outcome> {
    const address = request.definition, { url, name } = address;
    const action = `load ${url}`;
    if (this.#failedImports.has(url)) return startFailure(action, Kind.StillNotLoaded)(this.#failedImports.get(url));
    try {
      await this.#importModule(address);
    } catch (error) {
      this.#failedImports.set(url, error);
      return startFailure(action, Kind.LoadFailed)(error);
    }
    try {
      const definition = findDefinition(url, name);
      if (definition === undefined) {
        throw new Error("Importing the module does not define the task; call 'defineTasks' at its top level");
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
    return set.layer === undefined || this.#effects?.provides(set) === true;
  }

  /** Builds the layer of a task's set, if it has one, and returns what to do next. */
  async #provide(definition: Definition, request: Request, run: Run): Promise<() => Outcome> {
    const { set } = definition;
    try {
      if (set.layer !== undefined) await (await this.loadEffects()).provide(set, this.#threadData, run);
      return () => this.#call(definition, request, run);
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
      if (!(error instanceof NeedsEffect)) throw error;
      await this.loadEffects();
      await this.#decodeThreadData();
    }
  }
}

function startFailure(action: string, kind: Kind = Kind.StartFailed): (error: unknown) => () => Message {
  return (error) => () => fault(kind, `failed to ${action}: ${summary(error)}`, error);
}

/** Sends what a generator yields. Leaving the loop early runs the generator's `finally` blocks. */
async function sendElements(
  elements: Iterable<unknown> | AsyncIterable<unknown>,
  run: Run,
  classes: Classes,
): Promise<Message> {
  try {
    const boxed = Object(elements);
    // An Effect is iterable too, for the sake of `yield*`.
    if (!(Symbol.iterator in boxed || Symbol.asyncIterator in boxed) || EffectId.Effect in boxed) {
      throw new TypeError("Cannot stream as the handler is no generator and returns no Stream; use 'run'");
    }
    for await (const element of elements) {
      try {
        run.send(Kind.Element, outgoing(element, classes));
      } catch (refusal) {
        return notCloneable(refusal, "element");
      }
      await run.spend();
      if (!run.isInterrupted) continue;
      run.listen();
      return interrupted();
    }
    return returned(undefined, classes);
  } catch (error) {
    return threw(error, classes);
  }
}
