import type { Memory } from "./memory.ts";

const MOST_SPARES = 32;

/** What a block of memory still has out. */
interface Loan {
  /** Below zero while payloads come back from a block that is still being filled. */
  bytes: number;
  /** Keeps the spares from being collected for as long as payloads are under way. */
  spares?: Array<Memory>;
}

/**
 * Memory whose payloads have all been given back, for later ones. New buffers bring on full collections, and the smaller
 * the heap is, the more often. A block with a payload that never comes back is left to the collector.
 */
export class Spares {
  readonly #loans = new WeakMap<Memory, Loan>();
  #spares: WeakRef<Array<Memory>> | undefined;

  take(): Memory | undefined {
    return this.#spares?.deref()?.pop();
  }

  /** For a block that gets no more payloads, and whose payloads fill so many bytes. */
  lend(memory: Memory, bytes: number): void {
    this.#loanOf(memory).spares = this.#spares?.deref() ?? (this.#spares = new WeakRef([])).deref();
    this.giveBack(memory, -bytes);
  }

  giveBack(memory: Memory, bytes: number): void {
    const loan = this.#loanOf(memory), { spares } = loan;
    if ((loan.bytes -= bytes) !== 0 || spares === undefined) return;
    this.#loans.delete(memory);
    if (spares.length < MOST_SPARES && !memory.isForked) spares.push(memory);
  }

  #loanOf(memory: Memory): Loan {
    return this.#loans.get(memory) ?? this.#loans.set(memory, { bytes: 0 }).get(memory)!;
  }
}
