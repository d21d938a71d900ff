/** What a handler is given for a `callback`. The host's side is `calls/callbacks`. */
import { Kind, type LogEntry, Topic } from "../channel/protocol.ts";
import { type EffectPart, needsEffect } from "../codec/built_in.ts";
import { decode } from "../codec/decode.ts";
import { keep, reclaim, restore } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { Uncloneable } from "../codec/refusal.ts";
import { callbacks, type Classes } from "../definition.ts";
import { soon } from "../platform/time/turns.ts";
import { encodeNews, summary } from "./outcome.ts";
import type { Asker, Questions } from "./questions.ts";
import type { Run } from "./run.ts";
import { cancellation, WatchedPromise } from "./watched_promise.ts";

/** The runner, as its callbacks see it. */
interface Home {
  readonly questions: Questions;
  setLoading(loading: boolean): boolean;
  loadEffects(part?: EffectPart): Promise<unknown>;
  errorOf(name: string, kind: Kind, content: unknown): unknown;
}

let ended: unknown;
const rejectAsEnded = (reject: (error: unknown) => void): void =>
  reject(ended ??= cancellation("The callback's task has ended, or been interrupted"));

/** One call of a callback. */
class HostCall implements Asker {
  weight = 0;
  readonly id: number;
  readonly promise: WatchedPromise;
  resolve!: (value: unknown) => void;
  #reject!: (error: unknown) => void;
  readonly #owner: Callbacks;

  constructor(owner: Callbacks, id: number) {
    this.#owner = owner;
    this.id = id;
    this.promise = new WatchedPromise((resolve, reject) => {
      this.resolve = resolve;
      this.#reject = reject;
    });
  }

  receive(payload: Payload, hasFailed: boolean): void {
    this.#owner.receive(this, payload, hasFailed);
  }

  /** Calls `fail` once something awaits the call, if ever. Rejecting takes a microtask, which a loop would pile up. */
  whenSeen(fail: (reject: (error: unknown) => void) => void): void {
    const { promise } = this, act = (): void => fail((error) => (promise.allowRejection(), this.#reject(error)));
    if (promise.isSeen) act();
    else promise.onSeen = act;
  }
}

/** The callbacks of one run. */
export class Callbacks {
  readonly run: Run;
  readonly #home: Home;
  readonly #classes: Classes;
  readonly #stubs = new Map<number, object>();
  readonly #open = new Set<HostCall>();
  /** The first failure that the host knows nothing of. If nothing awaits it, it is logged for them all. */
  #firstFailure: { readonly call: HostCall; readonly reason: string } | undefined;
  #hasLogged = false;

  constructor(home: Home, run: Run, classes: Classes) {
    this.#home = home;
    this.run = run;
    this.#classes = classes;
    run.onLeave(() => this.#close());
  }

  stub(id: number): object {
    if (this.#stubs.has(id)) return this.#stubs.get(id)!;
    const stub = (...args: Array<unknown>): Promise<unknown> => this.#call(id, args);
    callbacks.set(stub, { run: stub, isStub: true, id });
    this.#stubs.set(id, stub);
    return stub;
  }

  receive(call: HostCall, payload: Payload, hasFailed: boolean): void {
    let value: unknown;
    try {
      value = decode(payload, this.#classes);
      reclaim(payload);
    } catch (error) {
      if (!needsEffect(error)) return this.#refuse(call, `its result cannot be read: ${summary(error)}`, error);
      const kept = keep(payload);
      return void this.#withEffect(needsEffect(error), () => this.receive(call, restore(kept), hasFailed));
    }
    this.#open.delete(call);
    if (!hasFailed) return call.resolve(value);
    call.whenSeen((reject) => {
      this.#home.questions.tell(this.run, call.id, Topic.Seen);
      reject(value);
    });
  }

  #call(callback: number, args: Array<unknown>): Promise<unknown> {
    const { run } = this, { questions } = this.#home, call = new HostCall(this, questions.nextId());
    if (run.hasEnded) this.#noteFailure(call, "its task has ended");
    if (run.hasEnded || run.isInterrupted) call.whenSeen(rejectAsEnded);
    else {
      try {
        this.#open.add(call);
        questions.ask(run, call.id, callback, args, call, this.#classes);
      } catch (refusal) {
        const reason = refusal instanceof Uncloneable ? refusal.describe("arguments") : summary(refusal);
        this.#refuse(call, reason, Object(refusal).cause);
      }
    }
    return call.promise;
  }

  /** `NotCloneable` is one of Effect's errors, and may take a moment to load. */
  #refuse(call: HostCall, reason: string, cause: unknown): void {
    const fault = { tag: "NotCloneable", message: `Cannot call a callback as ${reason}`, cause };
    this.#open.delete(call);
    this.#noteFailure(call, reason);
    call.whenSeen((reject) => this.#withEffect("values", () => reject(this.#home.errorOf("", Kind.PoolError, fault))));
  }

  #noteFailure(call: HostCall, reason: string): void {
    if (this.#hasLogged || this.#firstFailure?.call.promise.isSeen === false) return;
    this.#firstFailure = { call, reason };
    if (this.run.hasEnded) soon(() => this.#logIfUnseen());
  }

  #logIfUnseen(): void {
    if (this.#hasLogged || this.#firstFailure?.call.promise.isSeen !== false) return;
    const message = [`A callback failed, and nothing awaited it: ${this.#firstFailure.reason}`];
    const entry: LogEntry = { level: "Error", message, reasons: [], annotations: {} };
    this.#hasLogged = true;
    this.run.send(Kind.ThreadLog, encodeNews(entry));
  }

  async #withEffect(part: EffectPart | undefined, next: () => void): Promise<void> {
    if (!this.#home.setLoading(true)) return;
    await this.#home.loadEffects(part);
    if (this.#home.setLoading(false)) next();
  }

  #close(): void {
    this.#logIfUnseen();
    for (const call of this.#open) {
      this.#home.questions.forget(call.id);
      call.whenSeen(rejectAsEnded);
    }
    this.#open.clear();
  }
}
