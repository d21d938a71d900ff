// What the tests import of Node, as far as the tests that run in a browser use it.
export const isMainThread = "document" in globalThis;

const lacking = (name: string) =>
  function () {
    throw new Error(`A browser has no ${name}`);
  };

export const [appendFileSync, copyFileSync, inflateSync, mkdtempSync, readFileSync, rmSync, stat, statSync] = Array(8)
  .fill(lacking("files"));
export const [writeFileSync, tmpdir] = Array(2).fill(lacking("files"));
export const runInNewContext = lacking("vm"), runInThisContext = lacking("vm");
export const fileURLToPath = String;
export const Buffer = {
  from: (text: string) => new TextEncoder().encode(text),
  alloc: (length: number) => new Uint8Array(length),
};

// Chromium lacks this.
ReadableStream.from ??= (items: Iterable<unknown>) => {
  const each = (async function* () {
    yield* items;
  })();
  const pull = (to: ReadableStreamDefaultController) =>
    each.next().then(({ done, value }) => done ? to.close() : to.enqueue(value));
  return new ReadableStream({ pull }, { highWaterMark: 0 });
};

/** It holds a value only while a call lasts. */
export class AsyncLocalStorage {
  #store: unknown;
  getStore = () => this.#store;

  run(store: unknown, call: () => unknown) {
    const before = this.#store;
    this.#store = store;
    try {
      return call();
    } finally {
      this.#store = before;
    }
  }
}

export function setTimeout(millis: number, value?: unknown, { signal }: { signal?: AbortSignal } = {}) {
  return new Promise((resolve, reject) => {
    const timer = globalThis.setTimeout(resolve, millis, value);
    signal?.addEventListener("abort", () => (clearTimeout(timer), reject(signal.reason)));
  });
}

export const setImmediate = (callback?: () => void) => setTimeout(0).then(callback);

export function inspect(value: unknown) {
  if (value instanceof Error) return `${value.stack} ${JSON.stringify(value.cause)}`;
  const seen = new Set();
  return JSON.stringify(value, (_, part) => {
    if (Object(part) !== part) return typeof part === "bigint" ? `${part}n` : part;
    if (seen.has(part)) return "[seen]";
    seen.add(part);
    return part instanceof Error ? { ...part, message: part.message, stack: part.stack } : part;
  });
}

/** What an object holds besides its own fields. */
function contentOf(value: object) {
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (value instanceof DataView) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof Error) return [value.name, value.message, value.cause];
  if (value instanceof Map || value instanceof Set) return [...value].sort();
  if (value instanceof RegExp || value instanceof URL) return String(value);
  return Array.isArray(value) ? value.length : value.valueOf?.() === value ? undefined : value.valueOf?.();
}

export function isDeepStrictEqual(a: unknown, b: unknown, met = new Map<unknown, unknown>()): boolean {
  if (Object.is(a, b) || (met.has(a) && met.get(a) === b)) return true;
  if (Object(a) !== a || Object(b) !== b || Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  const [x, y] = [a, b] as Array<Record<string, unknown> & Array<unknown>>;
  if (ArrayBuffer.isView(x) && "length" in x) return x.length === y.length && x.every((it, i) => Object.is(it, y[i]));
  met.set(a, b);
  return Object.keys(x).length === Object.keys(y).length && isDeepStrictEqual(contentOf(x), contentOf(y), met) &&
    Object.keys(x).every((key) => Object.hasOwn(y, key) && isDeepStrictEqual(x[key], y[key], met));
}

function fail(message: string): never {
  throw new Error(message);
}

/** `process`, and `assert`. */
export default {
  env: {},
  exit: () => (close(), fail("It has exited")),
  hrtime: { bigint: () => BigInt(Math.round(performance.now() * 1e6)) },
  fail,
  ok: (value: unknown, message: string) => value || fail(message),
  deepEqual: (a: unknown, b: unknown) =>
    isDeepStrictEqual(a, b) || fail(`${inspect(a)?.slice(0, 400)} is not ${inspect(b)?.slice(0, 400)}`),
};
