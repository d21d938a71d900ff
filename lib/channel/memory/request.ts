/**
 * A request in shared memory, as both the mailbox and the window hold it.
 *
 * ```text
 * word 0         1       2        3         4 …
 *      │ task id │ flags │ length │ padding │ payload
 * ```
 *
 * A length of -1 means that the payload is on the port. Shared memory is copied five times as fast at multiples of 8.
 */
import { align, Memory } from "../../codec/memory.ts";
import { attachmentsOf, INLINE_LIMIT, Payload } from "../../codec/payload.ts";
import { isInline, type Request } from "../protocol.ts";

const ID = 0, FLAGS = 1, LENGTH = 2;
const HEADER_BYTES = 16;
const ON_PORT = -1;
const NO_MEMORY = Memory.allocate(0), NOTHING = new Payload(NO_MEMORY, 0, 0);

/** The bytes that a request with a payload of `length` takes. */
export function requestBytes(length: number): number {
  return align(HEADER_BYTES + length);
}

/** Writes a request, whose payload this is, at byte `at`. */
export function writeRequest(memory: Memory, at: number, { definition, flags }: Request, payload: Payload): void {
  const words = memory.words, word = at >> 2, inline = isInline(payload);
  words[word + ID] = definition.id;
  words[word + FLAGS] = flags;
  words[word + LENGTH] = inline ? payload.length : ON_PORT;
  if (inline) payload.memory.copy(payload.start, payload.end, memory, at + HEADER_BYTES);
}

/** The payload of the inline request at byte `at`, where it lies. */
export function payloadAt(memory: Memory, at: number): Payload {
  return new Payload(memory, at + HEADER_BYTES, at + HEADER_BYTES + memory.words[(at >> 2) + LENGTH]);
}

/** A slot's private copy of its current request. With it, the shared one is free as soon as the claim is reported. */
export class RequestCopy {
  id = 0;
  flags = 0;
  onPort = false;
  payload: Payload = new Payload(NO_MEMORY, 0, 0);
  #room = 0;

  /** Takes a request that is in private memory already. */
  borrow(id: number, flags: number, { memory, start, end, attachments }: Payload): void {
    this.id = id;
    this.flags = flags;
    this.payload = new Payload(
      memory,
      start,
      end,
      attachmentsOf(attachments?.values, this.payload.attachments!.shared),
    );
  }

  /** Lets go of what it has borrowed. */
  release(): void {
    if (this.#room === 0) this.borrow(this.id, this.flags, NOTHING);
  }

  /** Copies the request at byte `at`. */
  read(memory: Memory, at: number): void {
    const words = memory.words, word = at >> 2, length = words[word + LENGTH];
    this.id = words[word + ID];
    this.flags = words[word + FLAGS];
    this.onPort = length === ON_PORT;
    // The host may be reading a deque's entry while it is overwritten, and throws the copy away.
    if (length >>> 0 > INLINE_LIMIT || at + HEADER_BYTES + length > memory.bytes.length) return;
    const { payload } = this;
    if (length > this.#room) payload.memory = Memory.allocate(this.#room = Math.min(2 * length, INLINE_LIMIT));
    memory.copy(at + HEADER_BYTES, at + HEADER_BYTES + length, payload.memory, 0);
    payload.end = length;
  }
}
