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

/** So many failures are watched for being awaited later. The host logs any others. */
const MOST_WATCHED = 4096;

/** The runner, as its callbacks see it. */
interface Home {
  readonly questions: Questions;
  setLoading(loading: boolean): boolean;
  loadEffects(part?: EffectPart): Promise<unknown>;
  errorOf(name: string, kind: Kind, content: unknown): unknown;
}

let ended: unknown;
const taskEnded = (): unknown => ended ??= cancellation("The callback's task has ended, or been interrupted");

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

  reject(error: unknown): void {
    this.promise.allowRejection();
    this.#reject(error);
  }
}

/** The callbacks of one run. */
export class Callbacks {
  readonly run: Run;
  readonly #home: Home;
  readonly #classes: Classes;
  readonly #stubs = new Map<number, object>();
  readonly #open = new Set<HostCall>();
  /** Calls that the host has failed, and that nothing had awaited then. */
  readonly #unseen: Array<HostCall> = [];
  readonly #logs: Array<() => void> = [];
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
    call.reject(value);
    if (call.promise.isSeen) this.#tellSeen(call);
    else if (this.#unseen.length < MOST_WATCHED) this.#unseen.push(call);
  }

  #call(callback: number, args: Array<unknown>): Promise<unknown> {
    const { run } = this, { questions } = this.#home, call = new HostCall(this, questions.nextId());
    if (run.hasEnded) this.#failHere(call, taskEnded());
    else if (run.isInterrupted) call.reject(taskEnded());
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

  /** `NotCloneable` is one of Effect's errors, and takes a moment to load. Meanwhile the task may end. */
  #refuse(call: HostCall, reason: string, cause: unknown): void {
    const message = `Cannot call a callback as ${reason}`;
    this.#open.delete(call);
    this.#logUnlessSeen(call, message);
    this.#withEffect(
      "values",
      () => call.reject(this.#home.errorOf("", Kind.PoolError, { tag: "NotCloneable", message, cause })),
    );
  }

  #failHere(call: HostCall, error: unknown): void {
    call.reject(error);
    this.#logUnlessSeen(call, summary(error));
  }

  /** For a failure that the host knows nothing of. One line stands for all of a run's. */
  #logUnlessSeen({ promise }: HostCall, reason: string): void {
    if (this.#hasLogged) return;
    const log = (): void => {
      if (promise.isSeen || this.#hasLogged) return;
      this.#hasLogged = true;
      const message = [`A callback failed, and nothing awaited it: ${reason}`];
      this.run.send(
        Kind.ThreadLog,
        encodeNews({ level: "Error", message, reasons: [], annotations: {} } satisfies LogEntry),
      );
    };
    if (this.run.hasEnded) soon(log);
    else if (this.#logs.length < MOST_WATCHED) this.#logs.push(log);
  }

  async #withEffect(part: EffectPart | undefined, next: () => void): Promise<void> {
    if (!this.#home.setLoading(true)) return;
    await this.#home.loadEffects(part);
    if (this.#home.setLoading(false)) next();
  }

  #tellSeen({ id }: HostCall): void {
    this.#home.questions.tell(this.run, id, Topic.Seen);
  }

  #close(): void {
    for (const log of this.#logs.splice(0)) log();
    for (const call of this.#unseen.splice(0)) if (call.promise.isSeen) this.#tellSeen(call);
    for (const call of this.#open) {
      this.#home.questions.forget(call.id);
      call.reject(taskEnded());
    }
    this.#open.clear();
  }
}
