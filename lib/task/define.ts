// deno-lint-ignore-file no-explicit-any
import type * as Context from "effect/Context";
import {
  Call,
  define,
  type Definition,
  type InheritedStorage,
  listClasses,
  makerOf,
  makers,
  memberOf,
  type TaskModule,
  type TaskSet,
  type TypeCodec,
} from "../definition.ts";
import { once } from "../home.ts";
import type {
  ActorNeeds,
  ActorOptions,
  Actors,
  Codec,
  Handler,
  Layerless,
  Meta,
  NeedsOf,
  OptionsFor,
  TaskContext,
  Tasks,
  TaskSetOptions,
} from "./types.ts";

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

/**
 * Declares objects that stay in threads. `open` runs at an actor's first call, once for each key. The methods of what it
 * gives are the handlers. It may be async, or return an Effect, whose Scope lasts until the actor closes.
 *
 * @example
 * ```ts
 * import { defineActor } from "@spindle/executor/task";
 *
 * export const Counter = defineActor(import.meta, "Counter", (_key: string) => {
 *   let count = 0;
 *   return { add: (n: number) => count += n };
 * });
 *
 * const task = Counter("visits").add(1);
 * ```
 */
export function defineActor<Key extends string | number, Opened>(
  meta: Layerless<ActorNeeds<Opened>, Meta>,
  name: string,
  open: (key: Key, context: TaskContext) => Opened,
): Actors<Key, Opened>;
/** The same, with options. */
export function defineActor<Key extends string | number, Opened>(
  meta: Meta,
  name: string,
  open: (key: Key, context: TaskContext) => Opened,
  options: OptionsFor<ActorNeeds<Opened>> & ActorOptions,
): Actors<Key, Opened>;
export function defineActor(meta: unknown, name: string, open: Handler, options?: ActorOptions): object {
  const { idle = Infinity, onLost = "fail", ...ofSet } = options ?? {};
  if (typeof name !== "string" || typeof open !== "function") {
    throw new TypeError("Cannot define an actor as it takes 'import.meta', a name, and a function that opens one");
  }
  if (onLost !== "fail" && onLost !== "reopen") {
    throw new TypeError(
      `Cannot define an actor as 'onLost' must be "fail" or "reopen": current value is ${String(onLost)}`,
    );
  }
  const type = define(moduleOf(meta), name, open as Definition["handler"], taskSetOf(ofSet), { idle, onLost });
  const checked = (key: unknown): unknown => {
    if (typeof key === "string" || Number.isFinite(key)) return key;
    const found = typeof key === "number" ? key : `of type ${typeof key}`;
    throw new TypeError(
      `Cannot call actor ${name} as its key must be a string or a finite number: current value is ${found}`,
    );
  };
  // The host never opens an actor, and so does not know its methods. It must not look like a promise.
  const methods: ProxyHandler<{ key: unknown }> = {
    get({ key }, method) {
      if (typeof method !== "string" || method === "then") return undefined;
      const definition = memberOf(type, method);
      return (input: unknown) => new Call(definition, { key, input });
    },
  };
  const close = (key: unknown): Call => new Call(memberOf(type, undefined), { key: checked(key) });
  makers.set(close, type);
  return Object.assign((key: unknown) => new Proxy({ key: checked(key) }, methods), { close });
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
  check(
    "inherit",
    inherit,
    "results of 'Context.Reference', or AsyncLocalStorages",
    (it) => isReference(it) || isStorage(it),
  );
  if (instances !== "refuse" && instances !== "plain") {
    throw new TypeError(
      `Cannot define tasks as 'instances' must be "refuse" or "plain": current value is ${String(instances)}`,
    );
  }
  if (setup !== undefined && typeof setup !== "function") {
    throw new TypeError(`Cannot define tasks as 'setup' must be a function: current value is ${typeof setup}`);
  }
  const listed = listClasses(classes, coded as unknown as Array<TypeCodec>, instances === "plain");
  return { classes: listed, layer, setup, inherit: inherit.filter(isReference), storages: inherit.filter(isStorage) };
}

function isReference(item: any): item is Context.Reference<unknown> {
  return typeof item?.defaultValue === "function";
}

function isStorage(item: any): item is InheritedStorage {
  return typeof item?.getStore === "function" && typeof item.run === "function";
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
