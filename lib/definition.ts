/** What `defineTasks` and `transfer` record, for the rest of the library to read. */
import { once } from "./home.ts";

/** A class. Its constructor may be private, so this does not ask for one. */
export interface Class {
  readonly name: string;
  readonly prototype: unknown;
}

/** Turns the instances of one class into values that can cross, and back. */
export interface TypeCodec {
  readonly name: string;
  readonly prototype: object;
  // deno-lint-ignore no-explicit-any
  encode(value: any): unknown;
  // deno-lint-ignore no-explicit-any
  decode(encoded: any): unknown;
}

/** What a task set says of instances: its `classes` and those of its `codecs`. */
export interface Classes {
  /** `#2` for the third in the lists. */
  readonly places: ReadonlyMap<object, string>;
  /** The name, and then the place. */
  readonly labels: ReadonlyMap<object, string>;
  /** By place, by label and by name. A name that two of them have is left out. */
  readonly prototypes: ReadonlyMap<string, object>;
  readonly names: ReadonlyMap<object, string>;
  /** By prototype. */
  readonly codecs: ReadonlyMap<object, TypeCodec>;
  /** True if other instances cross as plain objects. */
  readonly arePlain: boolean;
}

/** What the tasks of one `defineTasks` call share. */
export interface TaskSet {
  readonly classes: Classes;
  /** A Layer, or a function from `threadData` to one. Opaque here, since this file loads no Effect. */
  readonly layer: unknown;
  readonly setup?: (threadData: unknown) => unknown;
  /** Effect's references, of which only the keys matter here. */
  readonly inherit: ReadonlyArray<{ readonly key: string }>;
  /** The `AsyncLocalStorage`s among those that were given as `inherit`. */
  readonly storages: ReadonlyArray<InheritedStorage>;
}

/** What Spindle needs of an `AsyncLocalStorage`. */
export interface InheritedStorage {
  /** Is called as a task is submitted. */
  getStore(): unknown;
  /** Is called around its handler. */
  run<A>(store: never, callback: () => A): A;
}

/** How a thread finds a handler. */
export interface Address {
  /** Stands for the rest in shared memory. Each host counts its own. */
  readonly id: number;
  readonly url: string;
  readonly name: string;
  /** True if the module is also the host's program. Undefined if its runtime or loader does not say. */
  readonly isMain: boolean | undefined;
  /** True if the host has another task of this name. */
  readonly hasNamesake?: boolean;
  /** For a call of an actor. */
  readonly member?: Member;
}

/** What an actor's call does. */
export interface Member {
  /** The name that was given to `defineActor`. */
  readonly of: string;
  /** Absent for the call that closes the actor. */
  readonly method: string | undefined;
  /** The actor's `idle`. Only the host can read a duration, so it fills this in when the first call is submitted. */
  idleMillis?: number;
}

/** What `defineActor` records, beside the `open` that is its definition's handler. */
export interface ActorType {
  readonly idle: unknown;
  readonly onLost: "fail" | "reopen";
}

/** A module that defines tasks. A dev server or a test runner may evaluate it again. */
export interface TaskModule {
  readonly url: string;
  readonly isMain: boolean | undefined;
  /** Stands for one evaluation of it, as its `import.meta` does. */
  readonly evaluation: object;
}

/** One handler of a task set. */
export interface Definition extends Address {
  readonly evaluation?: object;
  /** For an actor, and for each of its calls. */
  readonly actor?: ActorType;
  readonly handler: (input: unknown, context: unknown) => unknown;
  readonly set: TaskSet;
}

/** Every copy of Spindle in a program marks its tasks with this, and with where that copy is. */
const COPY: unique symbol = Symbol.for("@spindle/executor/copy");

/** If `value` is a task, or makes tasks, of another copy of Spindle: a text that names both. */
export function otherCopy(value: unknown): string | undefined {
  const url = Object(value)[COPY];
  if (url === undefined || url === import.meta.url) return undefined;
  return `it comes from a second copy of Spindle, at ${url}, and this one is at ${import.meta.url}. ` +
    "Make every import of @spindle/executor resolve to one version";
}

class TaskCall {
  readonly name: string;
  readonly input: unknown;
  readonly #definition: Definition;

  constructor(definition: Definition, input: unknown) {
    this.name = definition.name;
    this.input = input;
    this.#definition = definition;
  }

  get [COPY](): string {
    return import.meta.url;
  }

  /** Throws a `TypeError` unless `task` came from `defineTasks`. */
  static definitionOf(task: unknown): Definition {
    if (task instanceof TaskCall) return task.#definition;
    if (otherCopy(task) !== undefined) throw new TypeError(`Cannot submit the task as ${otherCopy(task)}`);
    throw new TypeError(
      `Cannot submit as a task must come from 'defineTasks', as in tasks.name(input): current value is a ${typeof task}. ` +
        "A closure cannot cross threads.",
    );
  }
}

/** The object behind `Task` and `StreamTask`. */
export const Call: typeof TaskCall = once("Call", TaskCall);
/** An instance of that. */
export type Call = TaskCall;

const { definitions, strangers, namesakes, evaluations, revisions, state } = once("definitions", {
  definitions: new Map<string, Definition>(),
  /** Tasks that only threads have defined, which the host passes on as subtasks. */
  strangers: new Map<string, Definition>(),
  /** For each name, whether several modules have a task of it. */
  namesakes: new Map<string, boolean>(),
  /** By URL, the latest evaluation, and whether its top level has ended. */
  evaluations: new Map<string, { readonly evaluation: object; isOver: boolean }>(),
  /** By URL, the revision at which a module was last evaluated again. */
  revisions: new Map<string, number>(),
  /** `served` is for a thread that was started from an entry: its tasks, by name. */
  state: { ids: 0, revision: 0, served: undefined as ReadonlyMap<string, Definition> | undefined },
});
const keyOf = (url: string, name: string): string => JSON.stringify([url, name]);

/** Records a handler under its module and name. It replaces one from an earlier evaluation of that module. */
export function define(
  module: TaskModule,
  name: string,
  handler: Definition["handler"],
  set: TaskSet,
  actor?: ActorType,
): Definition {
  const { url, isMain, evaluation } = module, last = evaluations.get(url), earlier = findDefinition(url, name);
  if (earlier?.evaluation === evaluation) {
    throw new TypeError(
      `Cannot define task ${JSON.stringify(name)} as ${url} already has a task of that name. ` +
        "Names must differ within a module, and so within a bundle",
    );
  }
  if (last?.evaluation !== evaluation) {
    // A module that passes `{ url }` has another object for each of its task sets.
    if (earlier !== undefined || last?.isOver) revisions.set(url, ++state.revision);
    const current = { evaluation, isOver: false };
    evaluations.set(url, current);
    Promise.resolve().then(() => current.isOver = true);
  }
  const definition = { id: state.ids++, url, name, isMain, evaluation, handler, set, actor, member: undefined };
  definitions.set(keyOf(url, name), definition);
  if (earlier === undefined) namesakes.set(name, namesakes.has(name));
  return definition;
}

const members = new WeakMap<Definition, Map<string | undefined, Definition>>();

/** The definition of one of an actor's methods, or with none of its closing. */
export function memberOf(type: Definition, method: string | undefined): Definition {
  const known = members.get(type) ?? members.set(type, new Map()).get(type)!, found = known.get(method);
  if (found !== undefined) return found;
  const name = method === undefined ? `close ${type.name}` : `${type.name}.${method}`;
  return known.set(method, { ...type, id: state.ids++, name, member: { of: type.name, method } }).get(method)!;
}

/** Counts how often a module has been evaluated again. With a URL, gives what that count was at this module's turn. */
export function revisionOf(url?: string): number {
  return url === undefined || state.revision === 0 ? state.revision : revisions.get(url) ?? 0;
}

/** The handler that this thread has recorded under a module and name. */
export function findDefinition(url: string, name: string): Definition | undefined {
  return definitions.get(keyOf(url, name));
}

/** What a thread is told of a task. */
export function addressOf({ id, url, name, isMain, member }: Address): Address {
  return { id, url, name, isMain, member, hasNamesake: namesakes.get(member?.of ?? name) };
}

/** The tasks of some results of `defineTasks`, added to `earlier`. `refuse` is given the rule that they break. */
export function definitionsByName(
  sets: ReadonlyArray<object>,
  refuse: (rule: string, value: unknown) => never,
  earlier: ReadonlyMap<string, Definition> = new Map(),
): ReadonlyMap<string, Definition> {
  const found = new Map(earlier),
    noSets = (): never => refuse("be an array of one or more sets from 'defineTasks'", sets);
  for (const maker of Array.isArray(sets) ? sets.flatMap((set) => Object.values(set ?? [set])) : noSets()) {
    if (otherCopy(maker) !== undefined) refuse(`be of this copy of Spindle, but ${otherCopy(maker)}`, sets);
    const definition = makers.get(maker as object) ?? noSets(), { name, url } = definition;
    const first = found.get(name) ?? definition;
    if (first !== definition) {
      refuse(`have distinct names, but ${first.url} and ${url} share ${JSON.stringify(name)}`, name);
    }
    found.set(name, definition);
  }
  return found.size > 0 ? found : noSets();
}

/** Has this thread find its tasks by name, among these and any that it served before. */
export function serve(sets: ReadonlyArray<object>, refuse: (rule: string) => never): void {
  state.served = definitionsByName(sets, refuse, state.served);
}

/** The handler for an address, if this thread finds them by name. Throws if it has none, or may have the wrong one. */
export function findServed({ url, name, hasNamesake }: Address): Definition | undefined {
  const { served } = state, found = served?.get(name);
  if (served === undefined || found?.url === url) return found;
  if (found === undefined) throw new Error("It is not among the tasks that the entry gives to 'serveTasks'");
  if (!hasNamesake && !namesakes.get(name)) return found;
  throw new Error("The program has two tasks of this name, and an entry finds tasks by name; rename one");
}

/** The definition of a task that a thread has named. The host never runs it, so it need not have imported it. */
export function definitionAt(url: string, name: string): Definition {
  const key = keyOf(url, name), found = definitions.get(key) ?? strangers.get(key);
  if (found !== undefined) return found;
  const set = { classes: NO_CLASSES, layer: undefined, inherit: [], storages: [] };
  return strangers.set(key, { id: state.ids++, url, name, isMain: false, handler: () => {}, set }).get(key)!;
}

/** The definition behind each function that `defineTasks` has returned. */
export const makers: WeakMap<object, Definition> = once("makers", new WeakMap());

/** The function from an input to a task of this definition. */
export function makerOf(definition: Definition): (input: unknown) => Call {
  const maker = (input: unknown): Call => new Call(definition, input);
  makers.set(maker, definition);
  return Object.defineProperty(maker, COPY, { value: import.meta.url });
}

/** Indexes a task set's classes. */
export function listClasses(
  list: ReadonlyArray<Class>,
  codecs: ReadonlyArray<TypeCodec> = [],
  arePlain = false,
): Classes {
  const labels = new Map<object, string>(), names = new Map<object, string>(), places = new Map<object, string>();
  const prototypes = new Map<string, object>();
  const all = [...new Set<Class>(list), ...new Set(codecs)] as Array<TypeCodec>;
  const taken = new Set<string>();
  for (const [i, { name, prototype }] of all.entries()) {
    if (labels.has(prototype)) {
      throw new TypeError(
        `Cannot define tasks as 'classes' and 'codecs' must have each class once: ${JSON.stringify(name)} repeats`,
      );
    }
    const place = `#${i}`, label = name + place;
    places.set(prototype, place);
    labels.set(prototype, label);
    names.set(prototype, name);
    prototypes.set(place, prototype).set(label, prototype);
    if (taken.has(name)) prototypes.delete(name);
    else prototypes.set(name, prototype);
    taken.add(name);
  }
  const byPrototype = new Map(codecs.map((codec) => [codec.prototype, codec]));
  return { places, labels, prototypes, names, codecs: byPrototype, arePlain };
}

/** For values that belong to no task set. */
export const NO_CLASSES: Classes = listClasses([]);

/** Something that can be moved between threads: an `ArrayBuffer`, a `MessagePort` or a web stream. */
export type Movable = ArrayBufferLike | MessagePort | ReadableStream | WritableStream | TransformStream;

/** What is known of a function that may be in an input. */
export interface CallbackRecord {
  // deno-lint-ignore no-explicit-any
  readonly run: (...args: any) => unknown;
  /** True if it stands, in a handler, for a function of the host. */
  readonly isStub: boolean;
  /** The number that inputs name it by. It gets one when it is first sent. */
  id: number | undefined;
}

/** By the functions that `callback` has made, and those that handlers are given for them. */
export const callbacks: WeakMap<object, CallbackRecord> = once("callbacks", new WeakMap());

/** The marks that `transfer` leaves. Absent until the first, which spares other programs a look-up per object. */
export const transfers: { marks?: WeakMap<object, ReadonlyArray<Movable>> } = once("transfers", {});
