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
    block: (index: number) => Atomics.wait(words, index, 0, 2),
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

/** Latches by which a test holds a task in its thread and sees where it is. `words` is what threads are given. */
export class Board {
  readonly words;
  readonly #counters;

  constructor(
    words: Int32Array<SharedArrayBuffer> | string = new Int32Array(new SharedArrayBuffer(4 * WORDS * 8192)),
  ) {
    this.words = words;
    this.#counters = typeof words === "string" ? inFolder(words) : inMemory(words);
  }

  static of(context: { threadData: unknown }) {
    return new Board(context.threadData as string);
  }

  enter = (id: number) => void this.#counters.add(id * WORDS + ENTERED);
  exit = (id: number) => void this.#counters.add(id * WORDS + EXITED);
  /** Enters 0, and gives how many have before. */
  takeNumber = () => this.#counters.add(ENTERED);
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
}
