/** What `defineTasks` and `transfer` record, for the rest of the library to read. */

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

/** What a task set says of instances: its `classes` and those of its `codecs`, which cross threads by name. */
export interface Classes {
  readonly names: ReadonlyMap<object, string>;
  readonly prototypes: ReadonlyMap<string, object>;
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
  /** Effect's references, of which only the keys matter here. */
  readonly inherit: ReadonlyArray<{ readonly key: string }>;
}

/** How a thread finds a handler. */
export interface Address {
  /** Stands for the rest in shared memory. Each host counts its own. */
  readonly id: number;
  readonly url: string;
  readonly name: string;
  /** True if the module is also the host's program. */
  readonly isMain: boolean;
}

/** One handler of a task set. */
export interface Definition extends Address {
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

/** The object behind `Task` and `StreamTask`. */
export class Call {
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
    if (task instanceof Call) return task.#definition;
    if (otherCopy(task) !== undefined) throw new TypeError(`Cannot submit the task as ${otherCopy(task)}`);
    throw new TypeError(
      `Cannot submit as a task must come from 'defineTasks', as in tasks.name(input): current value is a ${typeof task}. ` +
        "A closure cannot cross threads.",
    );
  }
}

const definitions = new Map<string, Definition>();
/** Tasks that only threads have defined, which the host passes on as subtasks. */
const strangers = new Map<string, Definition>();
let ids = 0;
const keyOf = (url: string, name: string): string => JSON.stringify([url, name]);

/** Records a handler under its module and name. */
export function define(meta: ImportMeta, name: string, handler: Definition["handler"], set: TaskSet): Definition {
  const { url } = meta;
  if (findDefinition(url, name) !== undefined) {
    throw new TypeError(`Cannot define task ${JSON.stringify(name)} as ${url} already has a task of that name`);
  }
  const definition = { id: ids++, url, name, isMain: meta.main === true, handler, set };
  definitions.set(keyOf(url, name), definition);
  return definition;
}

/** The handler that this thread has recorded under a module and name. */
export function findDefinition(url: string, name: string): Definition | undefined {
  return definitions.get(keyOf(url, name));
}

/** The definition of a task that a thread has named. The host never runs it, so it need not have imported it. */
export function definitionAt(url: string, name: string): Definition {
  const key = keyOf(url, name), found = definitions.get(key) ?? strangers.get(key);
  if (found !== undefined) return found;
  const set = { classes: NO_CLASSES, layer: undefined, inherit: [] };
  return strangers.set(key, { id: ids++, url, name, isMain: false, handler: () => {}, set }).get(key)!;
}

/** The definition behind each function that `defineTasks` has returned. */
export const makers: WeakMap<object, Definition> = new WeakMap();

/** The function from an input to a task of this definition. */
export function makerOf(definition: Definition): (input: unknown) => Call {
  const maker = (input: unknown): Call => new Call(definition, input);
  makers.set(maker, definition);
  return Object.defineProperty(maker, COPY, { value: import.meta.url });
}

/** Indexes classes by name, which must be unique. */
export function listClasses(
  list: ReadonlyArray<Class>,
  codecs: ReadonlyArray<TypeCodec> = [],
  arePlain = false,
): Classes {
  const names = new Map<object, string>(), prototypes = new Map<string, object>();
  for (const { name, prototype } of [...new Set<Class>(list), ...new Set(codecs)] as Array<TypeCodec>) {
    const refuse = (rule: string): never => {
      throw new TypeError(
        `Cannot define tasks as 'classes' and 'codecs' must ${rule}: ${JSON.stringify(name)} repeats`,
      );
    };
    if (names.has(prototype)) refuse("have each class once");
    if (prototypes.has(name)) refuse("have distinct names");
    names.set(prototype, name);
    prototypes.set(name, prototype);
  }
  return { names, prototypes, codecs: new Map(codecs.map((codec) => [codec.prototype, codec])), arePlain };
}

/** For values that belong to no task set. */
export const NO_CLASSES: Classes = listClasses([]);

/** Something that can be moved between threads: an `ArrayBuffer`, a `MessagePort` or a web stream. */
export type Movable = ArrayBufferLike | MessagePort | ReadableStream | WritableStream | TransformStream;

/** The marks that `transfer` leaves. Absent until the first, which spares other programs a look-up per object. */
export const transfers: { marks?: WeakMap<object, ReadonlyArray<Movable>> } = {};
