import { type Classes, NO_CLASSES } from "../definition.ts";
import { encodeInstance } from "./encode_instance.ts";
import { Encoder, refuseIfTooLarge } from "./encoder.ts";
import { Memory } from "./memory.ts";
import { Payload } from "./payload.ts";
import { latin1 } from "./reader.ts";
import { within } from "./refusal.ts";

/** Up to this many bytes a string is the smaller home, since a block of memory with its views takes 400. */
const KEPT_AS_TEXT = 1024;

/** Absent while in use: a getter may submit a task of its own, which then needs another encoder. */
let spare: Encoder | undefined = new Encoder(encodeInstance);

let isChild = false;

/** For a child process: from now on, a task's values must be fit to leave it. */
export function confineToProcess(): void {
  isChild = true;
}

/** Reads `value` once into a payload. Throws `Uncloneable` for a value that would not arrive equal. */
export function encode(value: unknown, classes: Classes, leavesProcess: boolean = isChild): Payload {
  return write(value, classes, "output", undefined, leavesProcess);
}

/** The same for what was thrown. A part that cannot cross arrives as a description. */
export function encodeThrown(value: unknown, classes: Classes, leavesProcess: boolean = isChild): Payload {
  return write(value, classes, "thrown", undefined, leavesProcess);
}

/** The same for a task's input, followed by `trailer` if there is one. */
export function encodeInput(
  input: unknown,
  classes: Classes,
  trailer: unknown,
  leavesProcess: boolean = isChild,
): Payload {
  return write(input, classes, "input", trailer, leavesProcess);
}

/** The same for a question to the host, after two numbers that can be read even if it cannot. */
export function encodeQuestion(id: number, topic: number, content: unknown, classes: Classes | undefined): Payload {
  return write(content, classes ?? NO_CLASSES, classes ? "output" : "thrown", undefined, isChild, id, topic);
}

/** The same for what the two ends of a channel say to each other. It may hold their shared memory, and keeps its text. */
export function encodeOwn(value: unknown, classes: Classes = NO_CLASSES): Payload {
  return write(value, classes, "own", undefined, false);
}

function write(
  value: unknown,
  classes: Classes,
  role: "input" | "output" | "thrown" | "own",
  trailer: unknown,
  leavesProcess: boolean,
  id?: number,
  topic?: number,
): Payload {
  const encoder = spare ?? new Encoder(encodeInstance);
  spare = undefined;
  try {
    encoder.classes = classes;
    encoder.isInput = role === "input";
    encoder.isLenient = role === "thrown";
    encoder.leavesProcess = leavesProcess;
    encoder.keepsText = leavesProcess || role === "own";
    if (id !== undefined) {
      encoder.number(id);
      encoder.number(topic!);
    }
    encoder.value(value);
    if (trailer !== undefined) writeTrailer(encoder, trailer);
    const payload = encoder.end();
    if (payload.isLent) payload.attachments!.root = value;
    if (leavesProcess && role !== "thrown") refuseIfTooLarge(payload.weight);
    return payload;
  } catch (error) {
    encoder.reclaim(encoder.end());
    throw within("", error);
  } finally {
    spare = encoder;
  }
}

function writeTrailer(encoder: Encoder, trailer: unknown): void {
  encoder.keepsText = true;
  encoder.value(trailer);
}

/** The payload of messages that need none. */
export function nothing(): Payload {
  return encode(undefined, NO_CLASSES);
}

/** Offers the memory of a payload that has been sent to the next `encode`. */
export function reclaim(payload: Payload): void {
  spare?.reclaim(payload);
}

/** Offers it to any later `encode`. The payload must have been encoded only to be sent, and is left empty. */
export function recycle(payload: Payload): void {
  spare?.recycle(payload);
}

/** A payload that was received, made to outlast the reading of the next. */
export function retain(payload: Payload): Payload {
  if (!payload.memory.isShared) return payload;
  const encoder = spare ?? new Encoder(encodeInstance);
  encoder.copy(payload);
  return encoder.end();
}

/** A payload in a form that holds no bytes but its own. */
export type Kept = Payload | string;

/** Takes a payload out of its slab. */
export function keep(payload: Payload): Kept {
  const { memory, start, end, length, attachments } = payload;
  if (attachments === undefined && length <= KEPT_AS_TEXT) return latin1(memory, start, length);
  const own = Memory.allocate(length);
  memory.copy(start, end, own, 0);
  return new Payload(own, 0, length, attachments);
}

/** A kept payload, followed by `trailer` if there is one. It shares the kept one's attachments. */
export function restore(kept: Kept, trailer?: unknown): Payload {
  if (typeof kept !== "string" && trailer === undefined) return kept;
  const encoder = spare ?? new Encoder(encodeInstance);
  if (typeof kept === "string") encoder.latin1(kept);
  else encoder.copy(kept);
  if (trailer !== undefined) writeTrailer(encoder, trailer);
  const payload = encoder.end();
  if (typeof kept !== "string") payload.attachments = kept.attachments;
  return payload;
}
