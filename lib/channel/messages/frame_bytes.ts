/**
 * A frame as bytes, without its attachments. It starts at a multiple of 8, and its size is how far off the next is.
 *
 * ```text
 * byte 0 size │ 4 kind │ 8 first │ 12 second │ 16 third │ 20 length │ 24 time │ 32 payload
 * ```
 */
import { align, type Memory } from "../../codec/memory.ts";
import { Payload } from "../../codec/payload.ts";
import type { Frame } from "./letters.ts";

const SIZE = 0, KIND = 1, FIRST = 2, SECOND = 3, THIRD = 4, LENGTH = 5;
const TIME_BYTE = 24, HEADER_BYTES = 32;

export function bytesFor({ payload }: Frame): number {
  return HEADER_BYTES + align(payload.length);
}

export function writeFrame(memory: Memory, at: number, frame: Frame, size: number): void {
  const { words } = memory, word = at / 4, { payload } = frame;
  words[word + SIZE] = size;
  words[word + KIND] = frame.kind;
  words[word + FIRST] = frame.first;
  words[word + SECOND] = frame.second;
  words[word + THIRD] = frame.third;
  words[word + LENGTH] = payload.length;
  memory.view.setFloat64(at + TIME_BYTE, frame.time, true);
  payload.memory.copy(payload.start, payload.end, memory, at + HEADER_BYTES);
}

/** Its payload stays where it lies. */
export function readFrame(memory: Memory, at: number): Frame {
  const { words } = memory, word = at / 4;
  return {
    kind: words[word + KIND],
    first: words[word + FIRST],
    second: words[word + SECOND],
    third: words[word + THIRD],
    time: memory.view.getFloat64(at + TIME_BYTE, true),
    payload: new Payload(memory, at + HEADER_BYTES, at + HEADER_BYTES + words[word + LENGTH]),
  };
}
