/** The actors that are open in one thread. The host sees to it that each has one call at a time: see `calls/actors`. */
import { Kind, type Message, Topic } from "../channel/protocol.ts";
import { decode } from "../codec/decode.ts";
import { encode } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { type Definition, type Member, NO_CLASSES } from "../definition.ts";
import { isOfEffect } from "../platform/effect/effect_ids.ts";
import { type Cancel, realTimer } from "../platform/time/timers.ts";
import { soon } from "../platform/time/turns.ts";
import type { EffectRunner } from "./effect_runner.ts";
import { InSteps, interrupted, type TakeStep } from "./outcome.ts";
import type { Questions } from "./questions.ts";
import type { Run } from "./run.ts";
import { logFailure } from "./setups.ts";

/** An idle actor is found by looking so many times in each `idle`. Noting the time would cost every call. */
const LOOKS = 4;

interface Home {
  readonly questions: Questions;
  loadEffects(): Promise<EffectRunner>;
  setLoading(loading: boolean): boolean;
}

interface Actor {
  // deno-lint-ignore no-explicit-any
  readonly methods: any;
  readonly closeScope: (() => Promise<void>) | undefined;
  /** What the host knows it by. */
  readonly number: number;
  /** Its latest call, and how often that has been seen to have ended. */
  run: Run;
  quietLooks: number;
  closing: Promise<unknown> | undefined;
}

/** The input of an actor's call. */
interface Called {
  readonly key: unknown;
  readonly input: unknown;
}

/** The actors of all types. */
export class Actors {
  readonly #home: Home;
  readonly #types = new Map<Definition, ActorType>();
  #numbers = 0;

  constructor(home: Home) {
    this.#home = home;
  }

  /** The definition whose handler makes one kind of call. */
  bind(definition: Definition, { method, idleMillis = Infinity }: Member): Definition {
    const type = this.#types.get(definition) ??
      new ActorType(definition, idleMillis, this.#home, () => ++this.#numbers);
    this.#types.set(definition, type);
    const handler = method === undefined
      ? ({ key }: Called, run: Run) => type.close(key, run)
      : (called: Called, run: Run) => type.call(method, called, run);
    return { ...definition, handler: handler as Definition["handler"] };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#types.values()].map((type) => type.closeAll()));
  }
}

/** The open actors of one `defineActor`, by key. */
class ActorType {
  readonly #open = new Map<unknown, Actor>();
  readonly #definition: Definition;
  readonly #idleMillis: number;
  readonly #home: Home;
  readonly #nextNumber: () => number;
  #cancelLook: Cancel | undefined;

  constructor(definition: Definition, idleMillis: number, home: Home, nextNumber: () => number) {
    this.#definition = definition;
    this.#idleMillis = idleMillis;
    this.#home = home;
    this.#nextNumber = nextNumber;
  }

  call(method: string, called: Called, run: Run): unknown {
    const actor = this.#open.get(called.key);
    if (actor === undefined || actor.closing !== undefined) {
      return new InSteps((take) => this.#openAndCall(take, method, called, run));
    }
    actor.run = run;
    actor.quietLooks = 0;
    const handler = actor.methods[method];
    if (typeof handler !== "function" || method === "constructor" || handler === Object.prototype[method as never]) {
      throw new TypeError(`Cannot call actor ${this.#definition.name} as it has no method ${JSON.stringify(method)}`);
    }
    return handler.call(actor.methods, called.input, run);
  }

  /** It fails with what the actor's disposal throws. The actor is closed even so. */
  close(key: unknown, run: Run): Promise<unknown> | undefined {
    const actor = this.#open.get(key);
    if (actor === undefined || actor.closing !== undefined) return actor?.closing;
    actor.run = run;
    const closing = dispose(actor).finally(() => {
      this.#open.delete(key);
      actor.run.send(Kind.Resident, encode(-actor.number, NO_CLASSES));
    });
    actor.closing = closing.catch(() => {});
    return closing;
  }

  async closeAll(): Promise<void> {
    this.#cancelLook?.();
    await Promise.all([...this.#open].map(([key, actor]) => this.#closeUnasked(key, actor)));
  }

  #closeUnasked(key: unknown, { run }: Actor): Promise<unknown> {
    return this.close(key, run)!.catch((error) => logFailure(run, `close actor ${this.#definition.name}`, error));
  }

  async #openAndCall(take: TakeStep, method: string, called: Called, run: Run): Promise<Message> {
    const { key } = called, closing = this.#open.get(key)?.closing;
    if (closing !== undefined) {
      // A call that is interrupted here has no work to stop, and must not cost the thread.
      const left = new Promise<void>((resolve) => run.isInterrupted ? resolve() : run.onLeave(resolve));
      await Promise.race([closing, left]);
      if (run.isInterrupted) return interrupted();
    }
    const keep = (methods: unknown, closeScope?: () => Promise<void>): void =>
      this.#keep(key, run, methods, closeScope);
    let opened: unknown,
      outcome = await take(() => {
        opened = this.#definition.handler(key, run);
        return isOfEffect("Effect", opened) ? undefined : Promise.resolve(opened).then(keep);
      }, false);
    if (isOfEffect("Effect", opened)) {
      if (!this.#home.setLoading(true)) return interrupted();
      const effects = await this.#home.loadEffects();
      if (!this.#home.setLoading(false)) return interrupted();
      outcome = await take(() => effects.inOwnScope(opened, keep), false);
    }
    if (outcome.kind !== Kind.Value) return outcome;
    return run.isInterrupted ? interrupted() : take(() => this.call(method, called, run), true);
  }

  #keep(key: unknown, run: Run, methods: unknown, closeScope: Actor["closeScope"]): void {
    if (Object(methods) !== methods) {
      throw new TypeError(`Cannot open actor ${this.#definition.name} as its 'open' must give an object with methods`);
    }
    const number = this.#nextNumber();
    this.#open.set(key, { methods, closeScope, number, run, quietLooks: 0, closing: undefined });
    run.send(Kind.Resident, encode(number, NO_CLASSES));
    this.#lookLater();
  }

  #lookLater(): void {
    if (this.#idleMillis === Infinity || this.#open.size === 0) return;
    this.#cancelLook ??= realTimer(this.#idleMillis / LOOKS, () => this.#look(), false);
  }

  /** Only the host knows whether a call is waiting for an actor that seems idle. */
  #look(): void {
    let idle: Actor | undefined;
    for (const actor of this.#open.values()) {
      if (actor.run.hasEnded && actor.closing === undefined && actor.quietLooks++ >= LOOKS) idle = actor;
    }
    if (idle === undefined) return this.#lookAgain();
    const { questions } = this.#home, id = questions.nextId();
    const receive = (payload: Payload): void => {
      const wanted = new Set(decode(payload, NO_CLASSES) as Array<number>);
      soon(() => this.#closeIdle(wanted));
    };
    this.#cancelLook = () => questions.forget(id);
    questions.ask(idle.run, id, Topic.Wanted, undefined, { weight: 0, receive });
  }

  #closeIdle(wanted: ReadonlySet<number>): void {
    for (const [key, actor] of this.#open) {
      const isIdle = actor.quietLooks > LOOKS && actor.closing === undefined && !wanted.has(actor.number);
      if (isIdle) this.#closeUnasked(key, actor);
    }
    this.#lookAgain();
  }

  #lookAgain(): void {
    this.#cancelLook = undefined;
    this.#lookLater();
  }
}

async function dispose({ methods, closeScope }: Actor): Promise<void> {
  try {
    await (methods[Symbol.asyncDispose] ?? methods[Symbol.dispose])?.call(methods);
  } finally {
    await closeScope?.();
  }
}
