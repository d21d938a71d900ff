/** Up to this many objects, searching a list is faster than hashing them. */
const FEW = 24;

/** The objects of the payload being written, numbered in the order in which they start. */
export class Numbering {
  readonly #few: Array<object | undefined> = new Array(FEW).fill(undefined);
  #many: Map<object, number> | undefined;
  #count = 0;

  get count(): number {
    return this.#count;
  }

  /** The number of an object that was added before. A new one gets the next number, and -1 is returned. */
  add(value: object): number {
    const few = this.#few, count = this.#count;
    if (count < FEW) {
      for (let i = 0; i < count; i++) if (few[i] === value) return i;
      few[count] = value;
    } else {
      const many = this.#many ??= new Map(few.map((object, i) => [object!, i])), number = many.get(value);
      if (number !== undefined) return number;
      many.set(value, count);
    }
    this.#count = count + 1;
    return -1;
  }

  /** Forgets all but the first `count`, of which `next` was the first to follow. */
  truncate(count: number, next?: object): void {
    if (count <= FEW) this.#many = undefined;
    else if (this.#count === count + 1) this.#many!.delete(next!);
    else if (this.#count > count) {
      for (const [object, number] of this.#many!) if (number >= count) this.#many!.delete(object);
    }
    for (let i = Math.min(this.#count, FEW) - 1; i >= count; i--) this.#few[i] = undefined;
    this.#count = count;
  }
}
