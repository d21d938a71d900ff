import { STREAM_LEAD } from "../../channel/protocol.ts";
import type { Payload } from "../../codec/payload.ts";
import { now } from "../../platform/time/clock.ts";

/** What it costs to keep an element, besides its bytes. */
const ELEMENT_BYTES = 64;
/** A consumer that spends longer than this on what it took is slow. */
const SLOW_MILLIS = 20;

/** The elements of one stream that wait for its consumer, still encoded, and how many more its task may send. */
export class StreamBuffer {
  /** An object of its own, so that it can still be read once the buffer has been collected. */
  readonly weight = { bytes: 0 };
  #elements: Array<Payload | undefined> = [];
  #first = 0;
  /** How many the consumer took last, and may still be working on. */
  #inHand = 0;
  #takenAt = 0;
  #portion = 1;
  #credit = STREAM_LEAD;

  get size(): number {
    return this.#elements.length - this.#first;
  }

  /** True while the task is as far ahead of its consumer as it may normally be, or further. */
  get isBehind(): boolean {
    return this.size + this.#inHand >= STREAM_LEAD;
  }

  /** How many to give the consumer at once. A slow one gets one, so that it shows often that it is still reading. */
  get portion(): number {
    return this.#portion;
  }

  get hasCredit(): boolean {
    return this.#credit > 0;
  }

  add(element: Payload): void {
    this.#elements.push(element);
    this.#credit--;
    this.weight.bytes += element.weight + ELEMENT_BYTES;
  }

  /** Notes that the consumer has dealt with what it took. Returns how many more elements that lets the task send. */
  comeBack(): number {
    if (this.#inHand > 0) {
      this.#portion = now() - this.#takenAt > SLOW_MILLIS ? 1 : Math.min(2 * this.#portion, STREAM_LEAD);
    }
    this.#inHand = 0;
    return this.raiseCredit(STREAM_LEAD - this.size);
  }

  /** Lets the task send so many elements from now. Returns how many more that is than it could. */
  raiseCredit(elements: number): number {
    const more = Math.max(0, elements - this.#credit);
    this.#credit += more;
    return more;
  }

  take(most: number): Array<Payload> {
    const elements = this.#elements, taken: Array<Payload> = [];
    for (; taken.length < most && this.#first < elements.length; elements[this.#first++] = undefined) {
      const element = elements[this.#first]!;
      taken.push(element);
      this.weight.bytes -= element.weight + ELEMENT_BYTES;
    }
    if (2 * this.#first >= elements.length) [this.#elements, this.#first] = [elements.slice(this.#first), 0];
    this.#inHand = taken.length;
    if (taken.length > 0) this.#takenAt = now();
    return taken;
  }
}
