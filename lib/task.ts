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
import type * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import {
  define,
  listClasses,
  makerOf,
  type Movable,
  type TaskModule,
  type TaskSet,
  transfers,
  type TypeCodec,
} from "./definition.ts";
import { once } from "./home.ts";
import { type DeepReadonly, type Shared, SharedValue } from "./shared.ts";

export type { DeepReadonly, Movable, Shared };

/** A handler's second argument. */
export interface TaskContext {
  /** Aborts on interruption. Fires only when the handler lets the event loop turn. */
  readonly signal: AbortSignal;
  /** One read of shared memory: for synchronous loops to poll. */
  interrupted(): boolean;
  /** `<pool name>-thread-<n>`, or `caller` under the `callerRuns` policy. */
  readonly threadName: string;
  /** The pool's `threadData` option. */
  readonly threadData: unknown;
  /** Runs a task on this task's own pool. Rejects with what that task threw, unwrapped. It can be destructured. */
  subtask<A>(task: Task<A, unknown>): Promise<A>;
}

/** Every Effect handler has this service, as it has a Scope, so `subtask` outside a handler does not compile. */
export interface InTask {
  /** Tells the type from others. It does not exist at run time. */
  readonly "~inTask": true;
}

/** A call that has not happened yet, like Java's Callable. Any pool can run it, any number of times. */
export interface Task<out A = unknown, out E = unknown> {
  /** The handler's key in `defineTasks`. */
  readonly name: string;
  /** The handler's first argument. */
  readonly input: unknown;
  /** Carries the result's types. It does not exist at run time. */
  readonly "~task": { readonly success: A; readonly error: E };
  /** Words the compiler's error for a task in the wrong call. It does not exist at run time. */
  readonly "~streamTask": { "This task gives one result. Use 'run' for it, or make its handler a generator": never };
}

/** The same for a handler that is a generator, an async generator or returns a Stream. */
export interface StreamTask<out A = unknown, out E = unknown> {
  /** The handler's key in `defineTasks`. */
  readonly name: string;
  /** The handler's first argument. */
  readonly input: unknown;
  /** Carries the elements' types. It does not exist at run time. */
  readonly "~streamTask": { readonly success: A; readonly error: E };
  /** Words the compiler's error for a task in the wrong call. It does not exist at run time. */
  readonly "~task": { "This task's handler is a generator or returns a Stream. Read it with 'pool.stream'": never };
}

/** The kind of task that a handler returning `Out` makes. */
export type TaskOf<Out> = 0 extends 1 & Out ? Task<unknown, never>
  : [Out] extends [never] ? Task<never, never>
  : [Out] extends [Stream.Stream<infer A, infer E, any>] ? StreamTask<A, E>
  : [Out] extends [IterableIterator<infer A> | AsyncIterable<infer A>] ? StreamTask<A, never>
  : Task<Out extends Effect.Effect<infer A, any, any> ? A : Awaited<Out>, Effect.Error<Out>>;

/**
 * The services that a handler returning `Out` asks for. Each task has a Scope of its own. A mistake in the handler can
 * make them unknown, and the compiler's error for that mistake is then the only one.
 */
export type Needs<Out> = 0 extends 1 & Out ? never
  : Out extends Effect.Effect<any, any, infer R> | Stream.Stream<any, any, infer R>
    ? unknown extends R ? never : Exclude<R, Scope.Scope | InTask>
  : never;

/** A function that a thread can run: plain, async, a generator, or one returning an Effect or a Stream. */
export type Handler = (input: any, context: TaskContext) => unknown;

/** Lets a task be made with no argument when its handler accepts `undefined`. */
export type Input<In> = undefined extends In ? In | void : In;

/** For each handler, a function from its input to a task. */
export type Tasks<H extends Record<string, Handler>> = {
  readonly [Name in keyof H]: (input: Input<Parameters<H[Name]>[0]>) => TaskOf<ReturnType<H[Name]>>;
};

/** What {@linkcode codec} makes. */
export interface Codec {
  /** Tells the type from others. It does not exist at run time. */
  readonly "~codec": true;
}

/** The third argument of {@linkcode defineTasks}. */
export interface TaskSetOptions<R> {
  /** Classes, error classes too, whose instances keep their prototype between threads. */
  readonly classes?: ReadonlyArray<{ readonly name: string; readonly prototype: unknown }>;
  /** For classes that their fields do not describe. See {@linkcode codec}. */
  readonly codecs?: ReadonlyArray<Codec>;
  /** An instance of any other class is refused (the default), or crosses as a plain object of its data fields. */
  readonly instances?: "refuse" | "plain";
  /** References whose value at submission the set's Effect handlers see. */
  readonly inherit?: ReadonlyArray<Context.Reference<any>>;
  /** Built once in each thread before its first task of this set; released when the thread leaves. */
  readonly layer?: Layer.Layer<R, unknown> | ((threadData: any) => Layer.Layer<R, unknown>);
  /** The same without Effect. What it gives, a function or a disposable, releases what it has opened. */
  readonly setup?: (threadData: any) => Release | void | Promise<Release | void>;
}

/** What a task set's `setup` may give, to be called or disposed of when the thread leaves. */
export type Release = (() => unknown) | Disposable | AsyncDisposable;

/** The module that defines tasks: its `import.meta`, or in CommonJS its `module`. */
export type Meta = ImportMeta | { readonly url: string } | { readonly filename: string; readonly exports: unknown };

/** The services that a set of handlers asks for. */
export type NeedsOf<H> = {
  [Name in keyof H]: H[Name] extends (...args: any) => infer Out ? Needs<Out> : never;
}[keyof H];

/** Makes `layer` compulsory when a handler needs a service. */
export type OptionsFor<R> = 0 extends 1 & R ? TaskSetOptions<never>
  : [R] extends [never] ? TaskSetOptions<R> | undefined
  : TaskSetOptions<R> & { layer: object };

/** Words the compiler's error for a call with no options, if its handlers need the services `R`. */
export type Layerless<R, A> = 0 extends 1 & R ? A : [R] extends [never] ? A
: { readonly "A handler needs this service. Provide it in the third argument of defineTasks, as { layer }": R };

/**
 * Declares functions that threads can run. Call it at the top level of the module that `meta` names;
 * one name twice in a module throws. Needing a service that `layer` lacks is a compile error.
 *
 * @example
 * ```ts
 * import { defineTasks } from "@spindle/executor/task";
 *
 * export const tasks = defineTasks(import.meta, {
 *   add: ({ a, b }: { a: number; b: number }) => a + b,
 *   size: async (path: string) => (await Deno.stat(path)).size,
 * });
 *
 * const task = tasks.add({ a: 1, b: 2 }); // Nothing runs until a pool is given it.
 * ```
 */
export function defineTasks<H extends Record<string, Handler>>(
  meta: Layerless<NeedsOf<H>, Meta>,
  handlers: H,
): Tasks<H>;
/** The same, with the set's options. */
export function defineTasks<H extends Record<string, Handler>>(
  meta: Meta,
  handlers: H,
  options: OptionsFor<NeedsOf<H>>,
): Tasks<H>;
export function defineTasks(meta: unknown, handlers: Record<string, Handler>, options?: object): object {
  const module = moduleOf(meta), set = taskSetOf(options ?? {});
  const entries = Object.entries(handlers).map(([name, handler]) => {
    if (typeof handler !== "function") {
      throw new TypeError(
        `Cannot define task ${JSON.stringify(name)} as it must be a function: current value is ${typeof handler}`,
      );
    }
    const definition = define(module, name, handler.bind(handlers) as (input: unknown) => unknown, set);
    return [name, makerOf(definition)];
  });
  return Object.fromEntries(entries);
}

function moduleOf(meta: any): TaskModule {
  if (typeof meta?.url === "string") return { url: meta.url, isMain: meta.main, evaluation: meta };
  if (typeof meta?.filename === "string") {
    const { href } = globalThis.process.getBuiltinModule("node:url").pathToFileURL(meta.filename);
    return { url: href, isMain: meta.id === ".", evaluation: meta };
  }
  throw new TypeError(
    "Cannot define tasks as the first argument must be 'import.meta', or in CommonJS 'module'. If you did pass " +
      "that, a bundler has emptied it: write defineTasks({ url: import.meta.url }, …)",
  );
}

const codecs = once("codecs", new WeakSet<object>());

function taskSetOf(
  options: TaskSetOptions<any>,
): TaskSet {
  const { classes = [], codecs: coded = [], instances = "refuse", inherit = [], layer, setup, ...rest } = options;
  for (const name in rest) {
    const names = "'classes', 'codecs', 'instances', 'inherit', 'layer', 'setup'";
    throw new TypeError(`Cannot define tasks as there is no option '${name}'; the options are ${names}`);
  }
  const check = (option: string, list: unknown, what: string, isOne: (item: any) => boolean): void => {
    const index = Array.isArray(list) ? list.findIndex((item) => !isOne(item)) : 0;
    if (index < 0) return;
    const found = Array.isArray(list) ? `item ${index} is ${typeof list[index]}` : `current value is ${typeof list}`;
    throw new TypeError(`Cannot define tasks as '${option}' must be an array of ${what}: ${found}`);
  };
  check("classes", classes, "classes", isClass);
  check("codecs", coded, "results of 'codec'", (item) => codecs.has(item));
  check("inherit", inherit, "results of 'Context.Reference'", (item) => typeof item?.defaultValue === "function");
  if (instances !== "refuse" && instances !== "plain") {
    throw new TypeError(
      `Cannot define tasks as 'instances' must be "refuse" or "plain": current value is ${String(instances)}`,
    );
  }
  if (setup !== undefined && typeof setup !== "function") {
    throw new TypeError(`Cannot define tasks as 'setup' must be a function: current value is ${typeof setup}`);
  }
  const listed = listClasses(classes, coded as unknown as Array<TypeCodec>, instances === "plain");
  return { classes: listed, layer, setup, inherit };
}

function isClass(type: any): boolean {
  return typeof type === "function" && typeof type.prototype === "object";
}

/**
 * Teaches a task set a class that its fields do not describe. `encode` gives any value that can cross, and `decode`
 * makes an instance of that again. It serves subclasses too, as long as `decode` gives the right one.
 *
 * @example
 * ```ts
 * import { codec, defineTasks } from "@spindle/executor/task";
 *
 * class Money {
 *   #cents: number;
 *   constructor(cents: number) {
 *     this.#cents = cents;
 *   }
 *   get cents(): number {
 *     return this.#cents;
 *   }
 * }
 *
 * export const tasks = defineTasks(import.meta, { double: (money: Money) => new Money(2 * money.cents) }, {
 *   codecs: [codec(Money, (money) => money.cents, (cents) => new Money(cents))],
 * });
 * ```
 */
export function codec<A, B>(
  type: (abstract new (...args: any) => A) | { readonly name: string; readonly prototype: A },
  encode: (value: A) => B,
  decode: (encoded: B) => A,
): Codec {
  if (!isClass(type) || typeof encode !== "function" || typeof decode !== "function") {
    throw new TypeError("Cannot make a codec as it takes a class, a function that encodes and one that decodes");
  }
  if (type.prototype === Object.prototype || type.prototype === Array.prototype) {
    throw new TypeError(`Cannot make a codec for ${type.name} as that is plain data`);
  }
  const made: TypeCodec = { name: type.name, prototype: type.prototype, encode, decode };
  codecs.add(made);
  return made as unknown as Codec;
}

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
