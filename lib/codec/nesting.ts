import { ERROR_DEPTH, MAX_DEPTH, MAX_RECURSION } from "./format.ts";
import { Uncloneable, within } from "./refusal.ts";

/** The values of codecs cannot be put off, and may nest this much further. */
const MOST_OVERRUN = ERROR_DEPTH + 20;

/** The parts of deep objects, which are written or read once the stack has unwound. Both sides do so in one order. */
export class PutOff {
  readonly #parts: Array<() => void> = [];
  #isOn = false;

  /** True within the object that follows a `Later` tag. */
  get isOn(): boolean {
    return this.#isOn;
  }

  get count(): number {
    return this.#parts.length;
  }

  /** Calls `handle`, which is for an object whose parts come later. */
  during<A>(handle: () => A, isOn = true): A {
    const wasOn = this.#isOn;
    this.#isOn = isOn;
    try {
      return handle();
    } finally {
      this.#isOn = wasOn;
    }
  }

  add(handleParts: () => void): void {
    this.#parts.push(handleParts);
  }

  /** Handles the parts from the `first` on, with any that those put off in turn. */
  catchUp(first: number): void {
    const parts = this.#parts;
    if (parts.length === first) return;
    this.during(() => {
      for (let i = first; i < parts.length; i++) parts[i]();
    }, false);
    this.truncate(first);
  }

  truncate(count: number): void {
    this.#parts.length = count;
  }
}

/** How deep the encoder is in a value. */
export class Nesting extends PutOff {
  /** The levels that are on the stack. */
  depth = 0;
  /** The further levels above the part that is being caught up with. */
  #above = 0;

  /** For an object at `MAX_RECURSION` or below. Throws `Uncloneable`. */
  check(): void {
    if (this.#above + this.depth > MAX_DEPTH) {
      throw new Uncloneable(`is nested more than ${MAX_DEPTH} deep; flatten the value`);
    }
    if (this.depth > MAX_RECURSION + MOST_OVERRUN) {
      throw new Uncloneable(`has codecs within one another, more than ${MAX_RECURSION} levels down; flatten the value`);
    }
  }

  override add(write: () => void): void {
    const depth = this.#above + this.depth;
    super.add(() => {
      const above = this.#above;
      this.#above = depth - this.depth;
      try {
        write();
      } catch (error) {
        throw within("…", error);
      } finally {
        this.#above = above;
      }
    });
  }
}
