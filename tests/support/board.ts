import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers";

const ENTERED = 0, EXITED = 1, GATE = 2, WORDS = 3;

export const OPEN = 1, FAIL = 2;

/** Counters in shared memory. */
function inMemory(words: Int32Array<SharedArrayBuffer>) {
  return {
    load: (index: number) => Atomics.load(words, index),
    store: (index: number, value: number) => (Atomics.store(words, index, value), Atomics.notify(words, index)),
    add(index: number) {
      const before = Atomics.add(words, index, 1);
      Atomics.notify(words, index);
      return before;
    },
    // A page's main thread may not wait.
    block: (index: number) => "document" in globalThis || Atomics.wait(words, index, 0, 2),
    nonZero: async (index: number) => void await Atomics.waitAsync(words, index, 0).value,
  };
}

/** Counters that processes can share: the sizes of the files in a folder. */
function inFolder(folder: string) {
  const never = new Int32Array(new SharedArrayBuffer(4));
  const sizeOf = (path: string) => {
    try {
      return statSync(path).size;
    } catch {
      return undefined;
    }
  };
  const load = (index: number) => sizeOf(`${folder}/${index}`) ?? 0;
  return {
    load,
    store: (index: number, value: number) => writeFileSync(`${folder}/${index}`, new Uint8Array(value)),
    add: (
      index: number,
    ) => (appendFileSync(`${folder}/${index}`, new Uint8Array(1)), load(index) - 1),
    block: () => Atomics.wait(never, 0, 0, 2),
    async nonZero(index: number) {
      while (load(index) === 0) await Atomics.waitAsync(never, 0, 0, sizeOf(folder) === undefined ? Infinity : 1).value;
      // What the child reported before it wrote the file is in a pipe, which the event loop reads before a timer.
      await new Promise((resolve) => setTimeout(() => setImmediate(resolve), 1));
    },
  };
}

let changes: BroadcastChannel | undefined;
const waiters = new Map<string, Array<() => void>>();
const wake = (path: string) => waiters.get(path)?.splice(0).forEach((resolve) => resolve());

/** Counters for a page that has no shared memory. Its server keeps them, and each thread tells the others of a change. */
function onServer(url: string) {
  changes ??= Object.assign(new BroadcastChannel("board"), { onmessage: ({ data }: MessageEvent) => wake(data) });
  const ask = (index: number, change?: string) => {
    const request = new (Reflect.get(globalThis, "XMLHttpRequest"))(), path = `${url}/${index}`;
    request.open("GET", `${path}?${change}`, false);
    request.send();
    if (change !== undefined) changes!.postMessage(path), wake(path);
    return Number(request.responseText);
  };
  return {
    load: (index: number) => ask(index),
    store: (index: number, value: number) => ask(index, `store=${value}`),
    add: (index: number) => ask(index, "add"),
    block() {},
    async nonZero(index: number) {
      const path = `${url}/${index}`;
      while (ask(index) === 0) {
        await new Promise<void>((resolve) => waiters.set(path, [...waiters.get(path) ?? [], resolve]));
      }
      // For the messages that were posted before the counter changed.
      await new Promise((resolve) => setTimeout(resolve, 1));
    },
  };
}

const HAS_SHARED_MEMORY = "SharedArrayBuffer" in globalThis;

/** Latches by which a test holds a task in its thread and sees where it is. `words` is what threads are given. */
export class Board {
  readonly words;
  readonly #counters;

  constructor(
    words: Int32Array<SharedArrayBuffer> | string = HAS_SHARED_MEMORY
      ? new Int32Array(new SharedArrayBuffer(4 * WORDS * 8192))
      : `/board/${crypto.randomUUID()}`,
  ) {
    this.words = words;
    this.#counters = typeof words !== "string"
      ? inMemory(words)
      : HAS_SHARED_MEMORY
      ? inFolder(words)
      : onServer(words);
  }

  static of(context: { threadData: unknown }) {
    return new Board(context.threadData as string);
  }

  enter = (id: number) => void this.#counters.add(id * WORDS + ENTERED);
  exit = (id: number) => void this.#counters.add(id * WORDS + EXITED);
  /** Enters 0, and gives how many have before. */
  takeNumber = () => this.#counters.add(ENTERED);
  /** A number that is no lower than any before it. Asking a server for each would take too long. */
  order = () => HAS_SHARED_MEMORY ? this.takeNumber() : Date.now();
  entries = (id: number) => this.#counters.load(id * WORDS + ENTERED);
  exits = (id: number) => this.#counters.load(id * WORDS + EXITED);
  entered = (id: number) => this.#counters.nonZero(id * WORDS + ENTERED);
  exited = (id: number) => this.#counters.nonZero(id * WORDS + EXITED);
  opened = (id: number) => this.#counters.nonZero(id * WORDS + GATE);

  open(id: number, verdict = OPEN) {
    this.#counters.store(id * WORDS + GATE, verdict);
  }

  /** Blocks the thread until the gate opens or `giveUp()`. Returns the verdict, or 0. */
  block(id: number, giveUp = () => false) {
    const index = id * WORDS + GATE;
    while (this.#counters.load(index) === 0 && (this.#counters.block(index), !giveUp()));
    return this.#counters.load(index);
  }

  /** The same, and then gives the verdict to `next`. Where a loop could not see its interruption, it awaits instead. */
  hold<A>(id: number, giveUp: () => boolean, next: (verdict: number) => A): A {
    if (HAS_SHARED_MEMORY) return next(this.block(id, giveUp));
    const verdict = this.block(id, () => true);
    if (verdict > 0 || giveUp()) return next(verdict);
    return new Promise<void>((resolve) => {
      const timer = setInterval(() => giveUp() && end(), 2), end = () => (clearInterval(timer), resolve());
      this.opened(id).then(end);
    }).then(() => this.hold(id, giveUp, next)) as A;
  }
}
