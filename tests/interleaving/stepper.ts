/**
 * Runs the host and two threads one at a time. Around every atomic operation, a seeded generator
 * decides who goes on, so that a seed names one interleaving exactly.
 */
const TURN = 0, RANDOM = 1, SWITCH_PERCENT = 2, STEPS = 3, ALIVE = 4;
const MAX_STEPS = 50_000;

export const HOST = 0, ACTORS = 3;

/** Which memory has its compare-and-swap turned into a read and a plain write. */
export type Mutation = "window" | "deque" | "slot" | undefined;

const real = { load: Atomics.load, store: Atomics.store, wait: Atomics.wait, notify: Atomics.notify };

export class Stepper {
  /** Called at each step of this actor. It may throw, to crash the actor there. */
  onStep = () => {};
  /** The last `waitAsync`, which here waits for nothing. */
  lastWait = { words: new Int32Array(1) as Int32Array, index: 0, value: 0 };

  constructor(readonly words: Int32Array, readonly me: number) {}

  static reset(words: Int32Array, seed: number) {
    words.fill(0).fill(1, ALIVE, ALIVE + ACTORS);
    words[RANDOM] = Math.imul(seed + 1, 0x9e3779b1);
    words[SWITCH_PERCENT] = [3, 10, 25, 50][seed % 4];
  }

  below(limit: number) {
    const words = this.words;
    words[RANDOM] ^= words[RANDOM] << 13;
    words[RANDOM] ^= words[RANDOM] >>> 17;
    words[RANDOM] ^= words[RANDOM] << 5;
    return (words[RANDOM] >>> 0) % limit;
  }

  isAlive = (actor: number) => this.words[ALIVE + actor] === 1;

  step(mustSwitch = false) {
    if (++this.words[STEPS] > MAX_STEPS && this.me === HOST) {
      throw new Error("Nothing more happens, but tasks are left");
    }
    this.onStep();
    if (mustSwitch || this.below(100) < this.words[SWITCH_PERCENT]) this.handOver();
  }

  handOver() {
    this.#pass();
    this.awaitTurn();
  }

  awaitTurn() {
    for (let turn; (turn = real.load(this.words, TURN)) !== this.me;) real.wait(this.words, TURN, turn);
  }

  quit() {
    this.words[ALIVE + this.me] = 0;
    this.#pass();
  }

  /** Runs `body` with this thread's `Atomics` under the stepper's control. */
  control(mutation: Mutation, body: () => void) {
    const names = ["load", "store", "add", "exchange", "compareExchange", "notify", "waitAsync"] as const;
    const originals = Object.fromEntries(names.map((name) => [name, Atomics[name]]));
    const compareExchange = (words: Int32Array, index: number, expected: number, next: number) => {
      const memory = words.byteLength > 2 ** 21 ? "window" : words.byteLength > 2 ** 20 ? "deque" : "slot",
        old = words[index];
      if (memory === mutation) this.step();
      if (old === expected) words[index] = next;
      return old;
    };
    const waitAsync = (words: Int32Array, index: number, value: number) => (this.lastWait = { words, index, value });
    for (const [name, operation] of Object.entries({ ...originals, compareExchange, waitAsync })) {
      Object.assign(Atomics, {
        [name]: (...args: Array<unknown>) => {
          this.step();
          const result = Reflect.apply(operation, Atomics, args);
          this.step();
          return result;
        },
      });
    }
    try {
      body();
    } finally {
      Object.assign(Atomics, originals);
    }
  }

  #pass() {
    let next;
    do next = this.below(ACTORS); while (!this.isAlive(next));
    real.store(this.words, TURN, next);
    real.notify(this.words, TURN);
  }
}
