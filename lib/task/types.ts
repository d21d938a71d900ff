// deno-lint-ignore-file no-explicit-any
import type * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import type { InheritedStorage } from "../definition.ts";
import type { ActorLost } from "../errors.ts";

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
  /** References, which Effect handlers see with their value at submission, and `AsyncLocalStorage`s, which all do. */
  readonly inherit?: ReadonlyArray<Context.Reference<any> | InheritedStorage>;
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

/** What `callback` makes. A handler calls it as an async function. */
export type Callback<Args extends Array<any> = Array<any>, A = unknown> = (...args: Args) => Promise<A>;

/** The value of a result that may be a promise or an Effect. */
export type ValueOf<Out> = Out extends Effect.Effect<infer A, any, any> ? A : Awaited<Out>;

/** The same kind of task, which may also fail with `More`. */
export type AlsoFailing<T, More> = T extends Task<infer A, infer E> ? Task<A, E | More>
  : T extends StreamTask<infer A, infer E> ? StreamTask<A, E | More>
  : never;

/** For each of an actor's methods, a function from its input to a task. */
export type ActorTasks<Methods, E = never> = {
  readonly [Name in keyof Methods & string as Methods[Name] extends CallableFunction ? Name : never]:
    Methods[Name] extends Handler
      ? (input: Input<Parameters<Methods[Name]>[0]>) => AlsoFailing<TaskOf<ReturnType<Methods[Name]>>, ActorLost | E>
      : { "An actor's method takes one input. Pass several values as an object": never };
};

/** What `defineActor` gives for an `open` that returns `Opened`. */
export interface Actors<Key, Opened> {
  /** The calls of the actor that has this key. */
  (key: Key): ActorTasks<ValueOf<Opened>, Effect.Error<Opened>>;
  /** Closes that actor, after its earlier calls. One that is not open is left so. */
  close(key: Key): Task<void, ActorLost>;
}

/** The services that an actor's `open` and its methods ask for. */
export type ActorNeeds<Opened> = Needs<Opened> | NeedsOf<ValueOf<Opened>>;

/** The options that actors have, besides those of a task set. */
export interface ActorOptions {
  /** Closes an actor that has had no call for this long, in real time. Default: never. */
  readonly idle?: Duration.Input;
  /** For the first call after its thread has died: fail with `ActorLost` (the default), or open it again and run. */
  readonly onLost?: "fail" | "reopen";
}
