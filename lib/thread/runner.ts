import { decode, Decoder, NeedsEffect } from "../channel/codec/decode.ts";
import type { Payload } from "../channel/codec/payload.ts";
import { Flag, Kind, type Message, type Request, type SpanIds } from "../channel/protocol.ts";
import { type Address, type Classes, type Definition, findDefinition, NO_CLASSES } from "../definition.ts";
import type { EffectRunner, Invocation } from "./effect_runner.ts";
import type { Execution } from "./execution.ts";
import { fault, interrupted, notCloneable, nothing, outgoing, returned, summary, threw } from "./outcome.ts";

type Outcome = Message | Promise<Message>;

/**
 * Runs tasks: finds the handler, decodes the input, and encodes how it ended. Threads, the inline
 * factory and `callerRuns` all run their tasks through this class.
 */
export class Runner {
  readonly #ready: Array<Definition | undefined> = [];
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
  run(request: Request, execution: Execution): Outcome {
    const definition = this.#ready[request.definition.id];
    if (definition === undefined) return this.#afterLoading(execution, () => this.#prepare(request, execution));
    if (execution.isInterrupted) return interrupted();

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
      return this.#withEffects(execution, () => this.run(request, execution));
    }

    execution.threadData = this.#threadData;
    if (flags & Flag.Timed) execution.send(Kind.Started, nothing());
    execution.outlet.begin();
    try {
      const output = definition.handler(input, execution);
      if (typeof output !== "object" && !(flags & Flag.Stream)) return returned(output, classes);
      return this.#conclude(output, { set: definition.set, flags, span, execution });
    } catch (error) {
      return threw(error, classes);
    }
  }

  /** Releases the layers. */
  async close(): Promise<void> {
    await this.#effects?.close();
  }

  #conclude(output: unknown, invocation: Invocation): Outcome {
    const { execution, set: { classes } } = invocation;
    // deno-lint-ignore no-explicit-any
    const shape = output as any;
    const streams = (invocation.flags & Flag.Stream) !== 0;
    if (shape?.[streams ? "~effect/Stream" : "~effect/Effect"] !== undefined) {
      return this.#withEffects(execution, (effects) => effects.run(output, invocation));
    }
    if (streams) return sendElements(shape, execution, classes);
    if (typeof shape?.then !== "function") return returned(output, classes);
    return Promise.resolve(output).then((value) => returned(value, classes), (error) => threw(error, classes));
  }

  #withEffects(execution: Execution, next: (effects: EffectRunner) => Outcome): Outcome {
    if (this.#effects !== undefined) return next(this.#effects);
    return this.#afterLoading(
      execution,
      () => this.#loadEffects().then((effects) => () => next(effects), startFailure("load Effect")),
    );
  }

  /** `load` gives what to do next. A condemned thread loads nothing, since the stop on its way could panic Deno. */
  async #afterLoading(execution: Execution, load: () => Promise<() => Outcome>): Promise<Message> {
    if (!execution.outlet.setLoading(true)) return interrupted();
    execution.send(Kind.Loading, nothing());
    const next = await load();
    if (!execution.outlet.setLoading(false) || execution.isInterrupted) return interrupted();
    execution.send(Kind.Started, nothing());
    return next();
  }

  /** Does what the first task of a definition needs, and returns what to do next. */
  async #prepare(request: Request, execution: Execution): Promise<() => Outcome> {
    const address = request.definition;
    let action = `load ${address.url}`;
    try {
      const definition = await this.#find(address);
      await this.#decodeThreadData();
      if (definition.set.layer !== undefined) {
        action = "build its layer";
        await (await this.#loadEffects()).provide(definition.set, this.#threadData, execution);
      }
      this.#ready[address.id] = definition;
      return () => this.run(request, execution);
    } catch (error) {
      return startFailure(action)(error);
    }
  }

  async #find(address: Address): Promise<Definition> {
    await this.#importModule(address);
    const definition = findDefinition(address.url, address.name);
    if (definition !== undefined) return definition;
    throw new Error("Importing the module does not define the task; call 'defineTasks' at its top level");
  }

  async #decodeThreadData(): Promise<void> {
    const payload = this.#encodedThreadData;
    if (payload === undefined) return;
    try {
      this.#threadData = decode(payload, NO_CLASSES);
      this.#encodedThreadData = undefined;
    } catch (error) {
      if (!(error instanceof NeedsEffect)) throw error;
      await this.#loadEffects();
      await this.#decodeThreadData();
    }
  }

  async #loadEffects(): Promise<EffectRunner> {
    return this.#effects ??= new (await import("./effect_runner.ts")).EffectRunner();
  }
}

function startFailure(action: string): (error: unknown) => () => Message {
  return (error) => () => fault(Kind.StartFailed, `failed to ${action}: ${summary(error)}`, error);
}

/** Sends what a generator yields. Leaving the loop early runs the generator's `finally` blocks. */
async function sendElements(
  elements: Iterable<unknown> | AsyncIterable<unknown>,
  execution: Execution,
  classes: Classes,
): Promise<Message> {
  try {
    const boxed = Object(elements);
    // An Effect is iterable too, for the sake of `yield*`.
    if (!(Symbol.iterator in boxed || Symbol.asyncIterator in boxed) || "~effect/Effect" in boxed) {
      throw new TypeError("Cannot stream as the handler is no generator and returns no Stream; use 'run'");
    }
    for await (const element of elements) {
      try {
        execution.send(Kind.Element, outgoing(element, classes));
      } catch (refusal) {
        return notCloneable(refusal, "element");
      }
      await execution.spend();
      if (execution.isInterrupted) return interrupted();
    }
    return returned(undefined, classes);
  } catch (error) {
    return threw(error, classes);
  }
}
