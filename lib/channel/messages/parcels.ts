/** What goes through `postMessage` between a page and its Worker. A message costs more than ten tiny tasks do. */
import { Memory } from "../../codec/memory.ts";
import { attachmentsOf } from "../../codec/payload.ts";
import { isBuffer } from "../../platform/realms.ts";
import type { ThreadSettings } from "../protocol.ts";
import { soon } from "../../platform/time/turns.ts";
import { bytesFor, readFrame, writeFrame } from "./frame_bytes.ts";
import type { ForGuard, Frame, FromGuard, ToGuard, ToMain } from "./letters.ts";

/** The frames follow this word and its padding. A library in the Worker may post messages of its own. */
const MARK = 0x53_70_6e_64, START = 8;
/** A parcel that outgrows this is moved, which for a small one takes longer than a copy. */
const SMALL_BYTES = 32 * 1024;

/** The letters to a Worker. If `isShared`, the page has shared memory, and runs the guard itself. */
export type ToWorker = ToMain | { readonly order: ToGuard } | { readonly start: ThreadSettings; isShared: boolean };

/** The letters from a Worker. */
export type FromWorker =
  | { readonly state: "listening" | "ended" }
  | { readonly failure: string }
  | { readonly news: FromGuard }
  | { readonly memory: ForGuard };

/** A letter that comes before the frame at a byte, or that frame's attachments. */
type Extra<Letter> = { readonly at: number } & ({ readonly letter: Letter } | { readonly values: Array<unknown> });

/** A bare buffer is the quicker to post. */
type Parcel<Letter> = ArrayBuffer | [frames: ArrayBuffer, extras: Array<Extra<Letter>>];

/** A Worker, or a Worker's global scope. */
export interface Post {
  postMessage(message: unknown, moved: Array<Transferable>): void;
}

/** Gathers frames and letters, in order, into one message. */
export class ParcelWriter<Letter> {
  readonly #post: Post;
  readonly #onError: (error: unknown) => void;
  readonly #small = Memory.allocate(SMALL_BYTES);
  #memory = this.#small;
  #size = START;
  #extras: Array<Extra<Letter>> | undefined;
  #moved: Array<Transferable> = [];
  #isDue = false;

  /** `onError` is told if a message cannot be posted, and so is lost. */
  constructor(post: Post, onError: (error: unknown) => void) {
    this.#post = post;
    this.#onError = onError;
    this.#small.words[0] = MARK;
  }

  /** Copies its bytes, and takes what it moves unless it `mayComeBack`. */
  frame(frame: Frame, mayComeBack = false): void {
    const at = this.#size, size = bytesFor(frame), { attachments } = frame.payload;
    if (at + size > this.#memory.bytes.length) {
      const larger = Memory.allocate(2 * at + size);
      this.#memory.copy(0, at, larger, 0);
      this.#memory = larger;
    }
    writeFrame(this.#memory, at, frame, size);
    this.#size += size;
    if (attachments === undefined || attachments.values.length === 0) return;
    const moved = mayComeBack ? [] : attachments.moved as Array<Transferable>;
    this.#add({ at, values: attachments.values }, moved);
    if (moved.length > 0) attachments.state = "spent";
  }

  /** It is sent in a microtask at the latest. */
  letter(letter: Letter, moved: ReadonlyArray<Transferable> = []): void {
    this.#add({ at: this.#size, letter }, moved);
    this.sendSoon();
  }

  sendSoon(): void {
    if (!this.#isDue) soon(() => (this.#isDue = false, this.send()));
    this.#isDue = true;
  }

  readonly send = (): void => {
    const size = this.#size, extras = this.#extras, moved = this.#moved, { buffer } = this.#memory.bytes;
    if (size === START && extras === undefined) return;
    const isSmall = this.#memory === this.#small, frames = (isSmall ? buffer.slice(0, size) : buffer) as ArrayBuffer;
    if (!isSmall) moved.push(frames);
    [this.#memory, this.#size, this.#extras, this.#moved] = [this.#small, START, undefined, []];
    try {
      this.#post.postMessage((extras ? [frames, extras] : frames) satisfies Parcel<Letter>, moved);
    } catch (error) {
      this.#onError(error);
    }
  };

  #add(extra: Extra<Letter>, moved: ReadonlyArray<Transferable>): void {
    (this.#extras ??= []).push(extra);
    for (const item of moved) this.#moved.push(item);
  }
}

/** Passes on what a message holds, in order, if it is a parcel. */
export function openParcel<Letter>(
  message: unknown,
  onFrame: (frame: Frame) => void,
  onLetter: (letter: Letter) => void,
): void {
  const [frames, extras] = (Array.isArray(message) ? message : [message]) as Exclude<Parcel<Letter>, ArrayBuffer>;
  const memory = isBuffer(frames) ? new Memory(frames) : undefined;
  if (memory?.words[0] !== MARK) return;
  for (let at = START, next = 0;;) {
    let values: Array<unknown> | undefined;
    while (values === undefined && extras?.[next]?.at === at) {
      const extra = extras[next++];
      if ("letter" in extra) onLetter(extra.letter);
      else values = extra.values;
    }
    // A large parcel may end in room that was not used.
    if (!memory.words[at / 4]) return;
    const frame = readFrame(memory, at);
    if (values !== undefined) frame.payload.attachments = attachmentsOf(values);
    at += bytesFor(frame);
    onFrame(frame);
  }
}
