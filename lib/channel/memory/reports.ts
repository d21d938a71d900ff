/**
 * The report ring: what one thread has to tell the host, in order.
 *
 * ```text
 * word  0 WRITTEN  thread   bytes written, wrapping at 2³²
 *       1 IS_FULL  thread   1 while it waits for room
 *      16 READ     host     bytes read; a thread with no room waits here
 *      32 WANTED   both     0 while the host is awake, else how many reports it can sleep through, plus 1
 *      33 BELL     thread   counts wake-ups; a sleeping host waits here
 *      48 …        thread   the ring of records
 *
 * record, by byte:  0 kind │ 4 length │ 8 slot × 8 + next │ 12 claim │ 16 began │ 24 ended │ 32 payload
 * ```
 *
 * A length of -1 means that the payload is on the port. A record never wraps: kind -1 skips to the start.
 */
import { recycle } from "../../codec/encode.ts";
import { align, Memory } from "../../codec/memory.ts";
import { Payload } from "../../codec/payload.ts";
import { now, recently } from "../../platform/time/clock.ts";
import { endsRun, hasClaimed, isInline, Kind, type Message, Next, type Report, type ReportSink } from "../protocol.ts";

const WRITTEN = 0, IS_FULL = 1, READ = 16, WANTED = 32, BELL = 33;
const RING_START = 48 * 4;
/** A record and what it skips must fit this. */
const RING_BYTES = 1024 * 1024;

/** The host is woken for a payload above this, since a few more would fill the ring. */
const URGENT_BYTES = RING_BYTES / 16;

/** With this many bytes unread on the port, a thread claims no more, so that the host can hold large results back. */
const MOST_UNREAD_BYTES = 512 * 1024;

const KIND = 0, LENGTH = 1, SLOT_AND_NEXT = 2, CLAIM = 3;
const BEGAN_BYTE = 16, ENDED_BYTE = 24, HEADER_BYTES = 32;
const ON_PORT = -1, SKIP = -1, AWAKE = 0;

/** Just below the wrap, like the window's sequence numbers. */
const FIRST_POSITION = 2 ** 31 - 512;

const offsetOf = (position: number): number => position & RING_BYTES - 1;

/** A thread's side of its report ring. What does not fit there takes the port. */
export class ReportWriter implements ReportSink {
  readonly #port: MessagePort;
  readonly #memory: Memory;
  readonly #words: Int32Array;
  #written = FIRST_POSITION;
  /** A stale copy of READ, which spares the cache line. */
  #read = FIRST_POSITION;
  #sinceBell = 0;
  #unreadBytes = 0;

  constructor(buffer: SharedArrayBuffer, port: MessagePort) {
    this.#port = port;
    this.#memory = new Memory(buffer);
    this.#words = this.#memory.words;
  }

  get written(): number {
    return this.#written;
  }

  prepare(payload: Payload): boolean {
    this.#reserve(payload);
    if (isInline(payload)) return true;
    const areAllRead = Atomics.load(this.#words, READ) === this.#written;
    this.#unreadBytes = (areAllRead ? 0 : this.#unreadBytes) + payload.weight;
    payload.post(this.#port);
    return this.#unreadBytes < MOST_UNREAD_BYTES;
  }

  /** Blocks until the ring has room for the payload's record. */
  #reserve(payload: Payload): void {
    const size = HEADER_BYTES + (isInline(payload) ? align(payload.length) : 0);
    const tail = RING_BYTES - offsetOf(this.#written), skipped = tail < size ? tail : 0;
    while ((this.#written - this.#read | 0) + skipped + size > RING_BYTES) {
      const stale = this.#read;
      this.#read = Atomics.load(this.#words, READ);
      if (this.#read !== stale) continue;
      this.#ring(true);
      Atomics.store(this.#words, IS_FULL, 1);
      Atomics.wait(this.#words, READ, stale);
      Atomics.store(this.#words, IS_FULL, 0);
    }
    if (skipped === 0) return;
    this.#words[(RING_START + offsetOf(this.#written) >> 2) + KIND] = SKIP;
    this.#written = this.#written + skipped | 0;
  }

  /** Publishes a record in the room reserved for it. A payload that is not inline must be on the port by now. */
  write(slot: number, { kind, payload }: Message, next: Next, claimed: number, began: number, ended: number): void {
    const memory = this.#memory, words = this.#words, inline = isInline(payload);
    const at = RING_START + offsetOf(this.#written), word = at >> 2;
    words[word + KIND] = kind;
    words[word + LENGTH] = inline ? payload.length : ON_PORT;
    words[word + SLOT_AND_NEXT] = slot << 3 | next;
    words[word + CLAIM] = claimed;
    memory.view.setFloat64(at + BEGAN_BYTE, began, true);
    memory.view.setFloat64(at + ENDED_BYTE, ended, true);
    if (inline) payload.memory.copy(payload.start, payload.end, memory, at + HEADER_BYTES);
    this.#written = this.#written + HEADER_BYTES + (inline ? align(payload.length) : 0) | 0;
    Atomics.store(words, WRITTEN, this.#written);
    // The host can sleep through a report only if the thread has found more work by itself.
    this.#ring(!hasClaimed(next) || !inline || payload.length > URGENT_BYTES);
    recycle(payload);
  }

  #ring(urgent: boolean): void {
    const wanted = Atomics.load(this.#words, WANTED);
    if (wanted !== AWAKE && !urgent && ++this.#sinceBell < wanted) return;
    this.#sinceBell = 0;
    if (wanted === AWAKE) return;
    Atomics.store(this.#words, WANTED, AWAKE);
    Atomics.add(this.#words, BELL, 1);
    Atomics.notify(this.#words, BELL);
  }
}

/** The host's side of a report ring. It is itself the report that it has read last. */
export class ReportReader implements Report {
  readonly buffer: SharedArrayBuffer = new SharedArrayBuffer(RING_START + RING_BYTES);
  readonly #memory = new Memory(this.buffer);
  readonly #words = this.#memory.words;
  readonly #inline = new Payload(this.#memory, 0, 0);
  readonly #receive: () => Payload;
  #read = FIRST_POSITION;
  #batchEnd = FIRST_POSITION;
  #isInBatch = false;
  #wasPolled = false;
  /** The host's clock less the thread's. No report is read before it is written, so the least gap is the best. */
  #skew = Infinity;
  #elementAt = 0;

  kind: Kind = 0;
  payload: Payload = this.#inline;
  slot = 0;
  next: Next = Next.Stays;
  claimed = 0;
  began = 0;
  /** Until a run has ended, none is expected to be short. */
  took = Infinity;
  /** The shorter of the last two runs. One alone may be long by chance, as when it met the collector. */
  tookAtBest = Infinity;
  /** When reports were last read. */
  readAt = 0;

  /** `receive` takes the next payload from the port. */
  constructor(receive: () => Payload) {
    this.#receive = receive;
    this.#words[WRITTEN] = this.#words[READ] = FIRST_POSITION;
  }

  /** The time by the thread's clock, or a little before it. */
  get threadTime(): number {
    return now() - this.#skew;
  }

  get pending(): boolean {
    return Atomics.load(this.#words, WRITTEN) !== this.#read;
  }

  /** True if the reports up to a position of the writer's have been read. Between batches only. */
  hasRead(written: number): boolean {
    const unread = Atomics.load(this.#words, WRITTEN) - this.#read | 0, ahead = written - this.#read | 0;
    return ahead <= 0 || ahead > unread;
  }

  /** For a host that has found the next batch by polling, and so has only just read the clock. */
  markPolled(): void {
    this.#wasPolled = true;
  }

  /** The next of the reports that were written when the first of them was asked for, and then undefined. */
  read(): Report | undefined {
    const words = this.#words;
    if (this.#read === this.#batchEnd) {
      if (this.#isInBatch) return this.#endBatch();
      if ((this.#batchEnd = Atomics.load(words, WRITTEN)) === this.#read) return undefined;
      this.#isInBatch = true;
      this.readAt = this.#wasPolled ? recently() : now();
    }
    if (words[(RING_START + offsetOf(this.#read) >> 2) + KIND] === SKIP) {
      this.#read = this.#read + RING_BYTES - offsetOf(this.#read) | 0;
    }
    this.#load(RING_START + offsetOf(this.#read));
    return this;
  }

  /** Settles when the bell next rings. Call it before {@linkcode ReportReader.want}, or a ring could be missed. */
  bell(): Promise<unknown> {
    return Promise.resolve(Atomics.waitAsync(this.#words, BELL, Atomics.load(this.#words, BELL)).value);
  }

  /** Asks for the bell after so many reports, or an urgent one. Zero asks for none. */
  want(reports: number): void {
    Atomics.store(this.#words, WANTED, reports);
  }

  /** Settles the pending {@linkcode ReportReader.bell}, which would otherwise be kept for good. */
  close(): void {
    Atomics.notify(this.#words, BELL);
  }

  #endBatch(): undefined {
    this.#isInBatch = this.#wasPolled = false;
    this.payload = this.#inline;
    Atomics.store(this.#words, READ, this.#read);
    if (Atomics.load(this.#words, IS_FULL) === 1) Atomics.notify(this.#words, READ);
  }

  #load(at: number): void {
    const words = this.#words, word = at >> 2, length = words[word + LENGTH];
    const began = this.#memory.view.getFloat64(at + BEGAN_BYTE, true);
    const ended = this.#memory.view.getFloat64(at + ENDED_BYTE, true);
    // A reading from the poll may be older than the report.
    if (!this.#wasPolled) this.#skew = Math.min(this.#skew, this.readAt - ended);
    this.kind = words[word + KIND] as Kind;
    this.slot = words[word + SLOT_AND_NEXT] >> 3;
    this.next = (words[word + SLOT_AND_NEXT] & 7) as Next;
    this.claimed = words[word + CLAIM];
    this.began = began + this.#skew;
    if (endsRun(this.kind)) {
      this.tookAtBest = Math.min(this.took, ended - began);
      this.took = ended - began;
    } else if (this.kind === Kind.Ask) {
      this.took = this.tookAtBest = Infinity; // Nothing may follow until the host has answered.
    } else if (this.kind === Kind.Element) {
      this.took = this.tookAtBest = ended - this.#elementAt;
      this.#elementAt = ended;
    }
    this.#inline.start = at + HEADER_BYTES;
    this.#inline.end = at + HEADER_BYTES + length;
    this.payload = length === ON_PORT ? this.#receive() : this.#inline;
    this.#read = this.#read + HEADER_BYTES + (length === ON_PORT ? 0 : align(length)) | 0;
  }
}
