/**
 * Declares the functions that threads run. This entry point loads no Effect code, so a module of
 * plain tasks starts quickly in each thread.
 *
 * @example
 * ```ts
 * import { defineTasks } from "@spindle/executor/task";
 *
 * export const tasks = defineTasks(import.meta, { double: (n: number) => n * 2 });
 * ```
 *
 * @module
 */
// deno-lint-ignore-file no-explicit-any
import { callbacks, type Movable, transfers } from "./definition.ts";
import { HAS_SHARED_MEMORY, NEEDS_ISOLATION } from "./platform/shared_memory.ts";
import { type DeepReadonly, type Shared, SharedValue } from "./shared.ts";
import type { Callback, ValueOf } from "./task/types.ts";

export { codec, defineActor, defineTasks } from "./task/define.ts";
export type * from "./task/types.ts";
export type { DeepReadonly, Movable, Shared };

/** What the runtime's own types say can be moved. Not every runtime's types have a global name for that. */
export type PlatformMovable = NonNullable<NonNullable<Parameters<typeof structuredClone>[1]>["transfer"]>[number];

/**
 * Marks buffers or ports inside an input or a result to be moved instead of copied. An input moves
 * only once the pool accepts it; such a task is single-use, and reuse fails with `NotCloneable`.
 *
 * @example
 * ```ts
 * import { defineTasks, transfer } from "@spindle/executor/task";
 *
 * export const tasks = defineTasks(import.meta, {
 *   reverse: (bytes: Uint8Array) => transfer(bytes.reverse(), [bytes.buffer]),
 * });
 *
 * const bytes = new Uint8Array(16_000_000);
 * const task = tasks.reverse(transfer(bytes, [bytes.buffer]));
 * ```
 */
export function transfer<A extends object>(value: A, list: ReadonlyArray<Movable | PlatformMovable>): A {
  if (!Array.isArray(list)) {
    throw new TypeError("Cannot transfer as the second argument must list what to move, as in [bytes.buffer]");
  }
  (transfers.marks ??= new WeakMap()).set(value, [...list] as Array<Movable>);
  return value;
}

/**
 * Wraps a large read-only value for many tasks. Put it anywhere in an input: it is read at its first submission,
 * and each thread copies it once. Disposing of it, or its collection, frees the copies once its tasks have ended.
 *
 * @example
 * ```ts
 * import { defineTasks, share, type Shared } from "@spindle/executor/task";
 *
 * export const tasks = defineTasks(import.meta, {
 *   isWord: ({ words, word }: { words: Shared<Set<string>>; word: string }) => words.value.has(word),
 * });
 *
 * using words = share(new Set(["spin", "spindle"]));
 * const task = tasks.isWord({ words, word: "spindle" });
 * ```
 */
export function share<A>(value: A): Shared<A> {
  return new SharedValue({ value: value as DeepReadonly<A> }, false);
}

/**
 * Lets a task call a function of the host. Put it anywhere in an input. In the handler it is an async function, which
 * works until the task ends. `run` may be plain or async, or return an Effect.
 *
 * @example
 * ```ts
 * import { type Callback, callback, defineTasks } from "@spindle/executor/task";
 *
 * export const tasks = defineTasks(import.meta, {
 *   work(progress: Callback<[done: number], void>) {
 *     for (let step = 1; step <= 10; step++) progress(step / 10);
 *   },
 * });
 *
 * const task = tasks.work(callback((done: number) => console.error(done)));
 * ```
 */
export function callback<Args extends Array<any>, Out>(run: (...args: Args) => Out): Callback<Args, ValueOf<Out>> {
  if (typeof run !== "function") {
    throw new TypeError(`Cannot make a callback as it takes a function: current value is of type ${typeof run}`);
  }
  const made = (...args: Args): Promise<any> => new Promise((resolve) => resolve(run(...args)));
  callbacks.set(made, { run, isStub: false, id: undefined });
  return made;
}

/** The class of a typed array, such as `Float64Array`. */
export interface TypedArrayClass<T> {
  /** A view of the whole buffer. */
  new (buffer: SharedArrayBuffer): T;
  /** The size of one element. */
  readonly BYTES_PER_ELEMENT: number;
}

/**
 * A typed array that all threads read and write in place. It is zeroed, or a copy of `source`.
 *
 * @example
 * ```ts
 * import { sharedArray } from "@spindle/executor/task";
 *
 * const pixels = sharedArray(Uint8Array, 640 * 480), samples = sharedArray(Float64Array, [0.5, 1.5]);
 * ```
 */
export function sharedArray<C extends TypedArrayClass<ArrayBufferView>>(
  type: C,
  source: number | ArrayLike<number> | ArrayLike<bigint>,
): C extends { readonly prototype: infer T } ? T : never {
  const length = typeof source === "number" ? source : source?.length;
  if (typeof type?.BYTES_PER_ELEMENT !== "number" || !Number.isSafeInteger(length) || length < 0) {
    throw new TypeError(
      "Cannot make a shared array as it takes a class such as Float64Array, and a length or an array",
    );
  }
  if (!HAS_SHARED_MEMORY) throw new TypeError(`Cannot make a shared array as ${NEEDS_ISOLATION}`);
  const array: any = new type(new SharedArrayBuffer(length * type.BYTES_PER_ELEMENT));
  if (typeof source !== "number") array.set(source);
  return array;
}
