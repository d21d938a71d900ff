/** A seeded generator, so that a failure can be run again. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1) || 1;
    for (let i = 0; i < 4; i++) this.next();
  }

  /** From 0 up to 1. */
  next() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  below = (limit: number) => Math.floor(this.next() * limit);
  chance = (probability: number) => this.next() < probability;
  pick = <T>(items: ReadonlyArray<T>) => items[this.below(items.length)];
}
