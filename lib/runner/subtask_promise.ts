/** What `context.subtask` gives an async handler. */
import { Kind } from "../channel/protocol.ts";
import type { Reasons } from "../codec/cause.ts";
import { type Heritage, type Trailer, trailerOf } from "../codec/trailer.ts";
import type { TaskSet } from "../definition.ts";
import { cancellation, WatchedPromise } from "./watched_promise.ts";

let cancelled: unknown;

/** A failure that nothing had awaited when it came. */
export interface UnseenFailure {
  readonly promise: { readonly isSeen: boolean };
  readonly error: unknown;
}

/** Settles a promise with a subtask's outcome. */
export class SubtaskPromise {
  readonly promise: WatchedPromise;
  readonly #parent: { noteUnseen(failure: UnseenFailure): void };
  readonly #heritage: Heritage | undefined;
  #resolve!: (value: unknown) => void;
  #reject!: (error: unknown) => void;

  constructor(parent: { noteUnseen(failure: UnseenFailure): void }, heritage: Heritage | undefined) {
    this.#heritage = heritage;
    this.#parent = parent;
    this.promise = new WatchedPromise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  trailerFor(set: TaskSet): Trailer | undefined {
    if (this.#heritage !== undefined) return this.#heritage.trailerFor(set);
    return set.storages.length === 0 ? undefined : trailerOf({ ...set, inherit: [] }, undefined, () => {});
  }

  receive(kind: Kind, content: unknown): void {
    if (kind === Kind.Value) return this.#resolve(content);
    const { promise } = this, { isSeen } = promise;
    const error = kind === Kind.Interrupted
      ? cancelled ??= cancellation("The subtask was cancelled")
      : kind === Kind.Failed
      ? firstOf(content as Reasons)
      : content;
    promise.allowRejection();
    if (!isSeen && kind !== Kind.Interrupted) this.#parent.noteUnseen({ promise, error });
    this.#reject(error);
  }
}

/** A failure comes before a defect. */
function firstOf(reasons: Reasons): unknown {
  return (reasons.find(([tag]) => tag === "Fail") ?? reasons[0])[1];
}
