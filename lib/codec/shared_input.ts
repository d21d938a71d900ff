/**
 * The parts of an input that a thread is sent once, and that requests then name by number, so that they fit the
 * window: a `SharedArrayBuffer`, and the value of a `share`.
 */

/** A shared input as a port carries it. A value's bytes are in shared memory, so that sending it copies nothing. */
export interface SharedContent {
  readonly id: number;
  readonly buffer: SharedArrayBuffer;
  /** For a value, whose bytes `buffer` then holds: its attachments, and which of those a thread must copy. */
  readonly encoded?: { readonly values: ReadonlyArray<unknown>; readonly isCopied: ReadonlyArray<boolean> };
}

/** One shared input, on either side. */
export class SharedInput {
  readonly content: SharedContent;
  /** The shared inputs of a payload that has no other, as most have not. */
  readonly alone: ReadonlyMap<number, SharedInput>;
  #opened: unknown;
  /** Absent once only its tasks need it, as is always so for a buffer. */
  #onUnwanted: Set<() => void> | undefined;

  constructor(content: SharedContent) {
    this.content = content;
    this.alone = new Map([[content.id, this]]);
    if (content.encoded !== undefined) this.#onUnwanted = new Set();
  }

  /** True for a `share` that has been neither disposed of nor collected. */
  get isWanted(): boolean {
    return this.#onUnwanted !== undefined;
  }

  /** Returns the way to stop listening. */
  onUnwanted(callback: () => void): () => void {
    this.#onUnwanted?.add(callback);
    return () => this.#onUnwanted?.delete(callback);
  }

  markUnwanted(): void {
    const callbacks = this.#onUnwanted;
    this.#onUnwanted = undefined;
    callbacks?.forEach((callback) => callback());
  }

  /** What a handler is given for it. `decode` is called once, for a value. */
  open(decode: (content: SharedContent) => unknown): unknown {
    return this.content.encoded === undefined ? this.content.buffer : this.#opened ??= decode(this.content);
  }
}
