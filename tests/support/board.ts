const ENTERED = 0, EXITED = 1, GATE = 2, WORDS = 3;

export const OPEN = 1, FAIL = 2;

/** Latches in shared memory, by which a test holds a task in its thread and sees where it is. */
export class Board {
  constructor(readonly words = new Int32Array(new SharedArrayBuffer(4 * WORDS * 8192))) {}

  static of(context: { threadData: unknown }) {
    return new Board(context.threadData as Int32Array<SharedArrayBuffer>);
  }

  enter = (id: number) => this.#count(id * WORDS + ENTERED);
  exit = (id: number) => this.#count(id * WORDS + EXITED);
  entries = (id: number) => Atomics.load(this.words, id * WORDS + ENTERED);
  exits = (id: number) => Atomics.load(this.words, id * WORDS + EXITED);
  entered = (id: number) => this.#nonZero(id * WORDS + ENTERED);
  exited = (id: number) => this.#nonZero(id * WORDS + EXITED);
  opened = (id: number) => this.#nonZero(id * WORDS + GATE);

  open(id: number, verdict = OPEN) {
    Atomics.store(this.words, id * WORDS + GATE, verdict);
    Atomics.notify(this.words, id * WORDS + GATE);
  }

  /** Blocks the thread until the gate opens or `giveUp()`. Returns the verdict, or 0. */
  block(id: number, giveUp = () => false) {
    while (Atomics.wait(this.words, id * WORDS + GATE, 0, 2) === "timed-out" && !giveUp());
    return Atomics.load(this.words, id * WORDS + GATE);
  }

  #count(index: number) {
    Atomics.add(this.words, index, 1);
    Atomics.notify(this.words, index);
  }

  async #nonZero(index: number) {
    await Atomics.waitAsync(this.words, index, 0).value;
  }
}
