/** The promises that a handler is given for its subtasks and its callbacks. */

const cancellations = new WeakSet<object>();

/** What such a promise rejects with when its task ends or is interrupted. */
export function cancellation(message: string): DOMException {
  const error = new DOMException(message, "AbortError");
  cancellations.add(error);
  return error;
}

/** To leave one of those unhandled is no crash. */
export function isCancellation(error: unknown): boolean {
  return cancellations.has(error as object);
}

/** A promise that knows whether anything has awaited it. */
export class WatchedPromise extends Promise<unknown> {
  isSeen = false;
  /** Is called once, when something first does. */
  onSeen: (() => void) | undefined = undefined;

  /** The handler may be awaiting something else first, and an unhandled rejection would end the thread. */
  allowRejection(): void {
    const { isSeen } = this;
    this.catch(() => {});
    this.isSeen = isSeen;
  }
}

// Both `await` and `then` read this, and with this answer treat the promise as any other.
Object.defineProperty(WatchedPromise.prototype, "constructor", {
  get(this: WatchedPromise): PromiseConstructor {
    const { onSeen } = this;
    this.isSeen = true;
    this.onSeen = undefined;
    onSeen?.();
    return Promise;
  },
});
