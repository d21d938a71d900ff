/** What `share` makes. This file loads no codec, since every task module imports it. */
import { once } from "./home.ts";

/** A large read-only value for many tasks. Disposing of it frees the threads' copies once its tasks have ended. */
export interface Shared<A> extends Disposable {
  /** On the host, the value that was shared. In a handler, the thread's copy of it, which cannot be changed. */
  readonly value: DeepReadonly<A>;
}

/** A type that is read-only all the way down. A class with private members, like one of Effect's, stays as it is. */
export type DeepReadonly<A> = A extends
  string | number | boolean | bigint | CallableFunction | ArrayBufferView | RegExp | { pipe: CallableFunction } ? A
  : A extends ReadonlyMap<infer K, infer V> ? ReadonlyMap<DeepReadonly<K>, DeepReadonly<V>> & Extras<A, Map<K, V>>
  : A extends ReadonlySet<infer V> ? ReadonlySet<DeepReadonly<V>> & Extras<A, Set<V>>
  : A extends ReadonlyArray<unknown>
    ? (A[number][] extends A ? ReadonlyArray<DeepReadonly<A[number]>> : { readonly [K in keyof A]: DeepReadonly<A[K]> })
  : A extends object ? ({ [K in keyof A]: A[K] } extends A ? { readonly [K in keyof A]: DeepReadonly<A[K]> } : A)
  : A;

/** What a subclass adds. */
export type Extras<A, Base> = keyof A extends keyof Base ? unknown : Readonly<Omit<A, keyof Base>>;

class Box<A> {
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

/** The object behind {@linkcode Shared}. */
export const SharedValue: typeof Box = once("SharedValue", Box);
/** An instance of that. */
export type SharedValue<A> = Box<A>;
