/** What `share` makes. This file loads no codec, since every task module imports it. */

/** A large read-only value for many tasks. Disposing of it frees the threads' copies once its tasks have ended. */
export interface Shared<out A> extends Disposable {
  /** On the host, the value that was shared. In a handler, the thread's copy of it. */
  readonly value: A;
}

/** The object behind {@linkcode Shared}. */
export class SharedValue<A> implements Shared<A> {
  #box: { readonly value: A } | undefined;
  #onDispose: (() => void) | undefined;
  /** A thread's copy serves all of its tasks, so none of them can dispose of it. */
  readonly #isCopy: boolean;

  constructor(box: { readonly value: A }, isCopy: boolean) {
    this.#box = box;
    this.#isCopy = isCopy;
  }

  get value(): A {
    if (this.#box === undefined) throw new TypeError("Cannot read the value of a 'share' as it has been disposed of");
    return this.#box.value;
  }

  get isDisposed(): boolean {
    return this.#box === undefined;
  }

  /** There is room for one callback. */
  onDispose(callback: () => void): void {
    this.#onDispose = callback;
  }

  [Symbol.dispose](): void {
    if (this.#isCopy) return;
    this.#box = undefined;
    this.#onDispose?.();
    this.#onDispose = undefined;
  }
}
