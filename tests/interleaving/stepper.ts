/**
 * Runs the host and two threads one at a time. Around every atomic operation, a seeded generator
 * decides who goes on, so that a seed names one interleaving exactly.
 */
const TURN = 0, RANDOM = 1, SWITCH_PERCENT = 2, STEPS = 3, ALIVE = 4, NOTICES = 8;
const MAX_STEPS = 50_000;

export const HOST = 0, ACTORS = 3;

const real = { load: Atomics.load, store: Atomics.store, wait: Atomics.wait, notify: Atomics.notify };

export class Stepper {
  #stepsLeft = Infinity;
  /** The last `waitAsync`, if it would have waited: its word, and how often that had been notified. */
  #wait: { word: number; notices: number } | undefined;

  constructor(readonly words: Int32Array, readonly me: number) {}

  static wordsFor(seed: number) {
    const words = new Int32Array(new SharedArrayBuffer(4 * (NOTICES + 64))).fill(1, ALIVE, ALIVE + ACTORS);
    words[RANDOM] = Math.imul(seed + 1, 0x9e3779b1);
    words[SWITCH_PERCENT] = [3, 10, 25, 50][seed % 4];
    return words;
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
    if (++this.words[STEPS] > MAX_STEPS) throw new Error("Nothing more happens, but the race is not over");
    if (this.#stepsLeft-- === 0) throw new Error("This thread dies");
    if (mustSwitch || this.below(100) < this.words[SWITCH_PERCENT]) this.handOver();
  }

  dieAfter(steps: number) {
    this.#stepsLeft = steps;
  }

  /** Does what awaiting the last `waitAsync` would. */
  sleep() {
    const wait = this.#wait;
    while (wait !== undefined && this.words[wait.word] === wait.notices) this.step(true);
    return wait === undefined ? "did not sleep" : "slept";
  }

  awaitOthers() {
    while (this.isAlive(1) || this.isAlive(2)) this.handOver();
  }

  /** For a class that makes its own shared memory. */
  withBuffer<A>(buffer: SharedArrayBuffer, make: () => A) {
    const { SharedArrayBuffer } = globalThis;
    globalThis.SharedArrayBuffer = new Proxy(SharedArrayBuffer, { construct: () => buffer });
    const made = make();
    globalThis.SharedArrayBuffer = SharedArrayBuffer;
    return made;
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

  /** Runs `body` with `Atomics` under the stepper's control. `isBroken` splits a compare-and-swap, and drops notices. */
  control(isBroken: boolean, body: () => void) {
    const names = ["load", "store", "add", "exchange", "compareExchange", "notify", "waitAsync"] as const;
    const originals = Object.fromEntries(names.map((name) => [name, Atomics[name]]));
    const compareExchange = (words: Int32Array, index: number, expected: number, next: number) => {
      const old = words[index];
      if (isBroken) this.step();
      if (old === expected) words[index] = next;
      return old;
    };
    // The words that are waited on all have different indexes.
    const notify = (_: Int32Array, index: number) => isBroken || this.words[NOTICES + index]++;
    const waitAsync = (words: Int32Array, index: number, value: number) => {
      const word = NOTICES + index;
      this.#wait = words[index] === value ? { word, notices: this.words[word] } : undefined;
      return {};
    };
    for (const [name, operation] of Object.entries({ ...originals, compareExchange, notify, waitAsync })) {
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
