/**
 * The answers of one moment, in one buffer. Deno walks every element of a message that is received synchronously.
 *
 * ```text
 * byte 0 the question's number, negated for a failure │ 8 length, or LARGE │ 12 padding │ 16 payload
 * ```
 */
import { align, Memory } from "../codec/memory.ts";
import { Payload, type PortPayload } from "../codec/payload.ts";
import type { Replies } from "./protocol.ts";

const LENGTH_BYTE = 8, HEADER_BYTES = 16;
/** Such an answer is the next of those that go beside the buffer. */
const LARGE = -1, MOST_BYTES = 1024;

export class ReplyWriter {
  #memory = Memory.allocate(0);
  #size = 0;
  #large: Array<PortPayload> | undefined;
  #moved: Array<Transferable> = [];

  get isEmpty(): boolean {
    return this.#size === 0;
  }

  add(id: number, payload: Payload): void {
    const isLarge = payload.attachments !== undefined || payload.length > MOST_BYTES, at = this.#size;
    this.#size += HEADER_BYTES + (isLarge ? 0 : align(payload.length));
    if (this.#size > this.#memory.bytes.length) {
      const larger = Memory.allocate(2 * this.#size);
      this.#memory.copy(0, at, larger, 0);
      this.#memory = larger;
    }
    this.#memory.view.setFloat64(at, id, true);
    this.#memory.view.setInt32(at + LENGTH_BYTE, isLarge ? LARGE : payload.length, true);
    if (!isLarge) return payload.memory.copy(payload.start, payload.end, this.#memory, at + HEADER_BYTES);
    (this.#large ??= []).push(payload.toPort());
    this.#moved.push(...payload.attachments?.moved as Array<Transferable> ?? []);
  }

  /** Gives what has been added, and the parts of that to move. */
  take(): [Replies, Array<Transferable>] {
    const replies = { replies: this.#memory.bytes.slice(0, this.#size).buffer, large: this.#large },
      moved = this.#moved;
    [this.#size, this.#large, this.#moved] = [0, undefined, []];
    return [replies, moved];
  }
}

export function readReplies({ replies, large }: Replies, reply: (id: number, payload: Payload) => void): void {
  const memory = new Memory(replies);
  for (let at = 0, next = 0; at < replies.byteLength;) {
    const id = memory.view.getFloat64(at, true), length = memory.view.getInt32(at + LENGTH_BYTE, true);
    at += HEADER_BYTES;
    reply(id, length === LARGE ? Payload.fromPort(large![next++]) : new Payload(memory, at, at + length));
    at += align(Math.max(length, 0));
  }
}
