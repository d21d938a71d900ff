/**
 * The parts of an input that a thread is sent once, and that requests then name by number, so that they fit the
 * window: a `SharedArrayBuffer`, and the value of a `share`.
 */
import type { Classes } from "../definition.ts";
import { ballastFor } from "../platform/ballast.ts";
import { isSharedBuffer } from "../platform/realms.ts";

/** A shared input as a port carries it. A value's bytes are in shared memory, so that sending it copies nothing. */
export interface SharedContent {
  readonly id: number;
  readonly buffer: SharedArrayBuffer;
  /** For a value, whose bytes `buffer` then holds. */
  readonly encoded?: {
    /** Its attachments, and which of those a thread must copy. */
    readonly values: ReadonlyArray<unknown>;
    readonly isCopied: ReadonlyArray<boolean>;
    /** The labels of the listed classes that it holds instances of, in the task set that first sent it. */
    readonly classes: ReadonlyArray<string>;
  };
}

/** A shared input, as one task set's classes have it. */
export interface Reading {
  readonly input: SharedInput;
  readonly classes: Classes;
  /** The prototypes of its instances, which only the thread that read it knows, and those that the set lists. */
  readonly prototypes?: ReadonlyArray<object>;
  readonly listed: ReadonlyArray<object>;
}

/** By buffer or `share`, those that this thread has read or been sent, so that each keeps its number. */
export const readings: WeakMap<object, Array<Reading>> = new WeakMap();

let lastId = 0;

export function nextId(): number {
  return ++lastId;
}

/** Subtasks take shared inputs from thread to thread, so each thread counts from a random place among 2⁵² ids. */
export function farId(): number {
  return Math.floor(Math.random() * 2 ** 52);
}

export function countIdsFrom(id: number): void {
  lastId = id;
}

/** One shared input, on either side. */
export class SharedInput {
  readonly content: SharedContent;
  /** The shared inputs of a payload that has no other, as most have not. */
  readonly alone: ReadonlyMap<number, SharedInput>;
  readonly ballast: unknown;
  #opened: object | undefined;
  /** Absent once only its tasks need it, as is always so for a buffer. */
  #onUnwanted: Set<() => void> | undefined;

  constructor(content: SharedContent) {
    this.content = content;
    this.alone = new Map([[content.id, this]]);
    const buffers = [content.buffer, ...content.encoded?.values ?? []].filter((it) => isSharedBuffer(it));
    this.ballast = ballastFor(buffers.reduce((sum, buffer) => sum + buffer.byteLength, 0));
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

  /** What a handler is given for it. `decode` is called once, for a value, whose labels `listed` stands for. */
  open(classes: Classes, listed: ReadonlyArray<object>, decode: (content: SharedContent) => object): object {
    if (this.#opened !== undefined) return this.#opened;
    const { buffer, encoded } = this.content, opened = this.#opened = encoded ? decode(this.content) : buffer;
    readings.set(opened, [{ input: this, classes, listed }]);
    return opened;
  }
}
