import type { Movable } from "../definition.ts";
import { countMovedOn, countReceived } from "../platform/ballast.ts";
import { isBuffer, isMovableObject } from "../platform/realms.ts";
import { copyOfBytes, Memory } from "./memory.ts";
import { located, Uncloneable } from "./refusal.ts";
import type { SharedInput } from "./shared_input.ts";

/** The longest payload that goes through shared memory. Two must fit a report ring. */
export const INLINE_LIMIT = 250 * 1024;

/** Why what was moved cannot be sent again. */
export const SPENT = "was transferred already; a task that uses 'transfer' runs once";

/** The parts of a value that are not bytes, and so need a port. */
export interface Attachments {
  values: Array<unknown>;
  /** Those of `values` that are posted by moving: the payload's own copies, and the user's transfers. */
  moved: Array<Movable>;
  /** Those of `moved` that the user marked with `transfer`. */
  marked: Array<Movable>;
  /** `lent` while the user still holds the marked ones; `spent` once they have been posted. */
  state: "lent" | "owned" | "spent";
  /** While it is lent: the user's value, in which to find a part that cannot be moved. */
  root?: unknown;
  /** By number, what the payload names and does not carry. These alone need no port. */
  shared?: ReadonlyMap<number, SharedInput>;
  /** By number, the callbacks in an input. They stay on the host. */
  callbacks?: ReadonlyMap<number, object>;
  /** For an input that has callbacks, or was read ahead: runs a function in the async context of its submitter. */
  asSubmitter?: <A>(run: () => A) => A;
}

const NONE = Object.freeze([]) as unknown as Array<never>;

/** Attachments that move nothing, and never will. */
export function attachmentsOf(values: Array<unknown> = NONE, shared?: Attachments["shared"]): Attachments {
  return { values, moved: NONE, marked: NONE, state: "owned", shared };
}

/** A payload as a port carries it. It has no views: Deno's synchronous receive walks their elements. */
export interface PortPayload {
  readonly bytes: ArrayBuffer;
  readonly values: Array<unknown> | undefined;
}

/** Everything that has been taken from a user, so that a second use gets a clear error. */
export const movedAway: WeakSet<object> = new WeakSet();

/** An encoded value: a range of memory, and perhaps attachments. */
export class Payload {
  memory: Memory;
  start: number;
  end: number;
  attachments: Attachments | undefined;

  constructor(memory: Memory, start: number, end: number, attachments?: Attachments) {
    this.memory = memory;
    this.start = start;
    this.end = end;
    this.attachments = attachments;
  }

  /** The receiving side of {@linkcode Payload.post}. */
  static fromPort({ bytes, values }: PortPayload, shared?: Attachments["shared"]): Payload {
    countReceived(bytes.byteLength + bytesIn(values));
    const attachments = values && attachmentsOf(values, shared);
    return new Payload(new Memory(bytes), 0, bytes.byteLength, attachments);
  }

  get length(): number {
    return this.end - this.start;
  }

  /** True if the user marked a part with `transfer`, whoever holds it now. */
  get usesTransfer(): boolean {
    return this.attachments !== undefined && this.attachments.marked.length > 0;
  }

  /** True while the user still holds what they marked with `transfer`. */
  get isLent(): boolean {
    return this.attachments?.state === "lent";
  }

  /** True if posting gives something up, so that the payload cannot be posted again. */
  get moves(): boolean {
    return this.attachments !== undefined && this.attachments.moved.length > 0;
  }

  /** True once it has been posted, and has given up what it moves. */
  get isSpent(): boolean {
    return this.attachments?.state === "spent";
  }

  /** The bytes that holding this payload costs. */
  get weight(): number {
    return this.attachments === undefined ? this.length : this.length + bytesIn(this.attachments.values);
  }

  /** Takes what the user marked with `transfer` away from them. Throws {@linkcode Uncloneable}. */
  own(): void {
    const attachments = this.attachments;
    if (attachments?.state !== "lent") return;
    const { marked, root } = attachments;
    attachments.root = undefined;
    // What has been moved cannot be given back, so one that is sure to be refused goes first.
    const stuck = marked.length > 1 ? marked.find(isStuck) : undefined;
    const inTurn = stuck === undefined ? marked : new Set([stuck, ...marked]);
    replaceIn(attachments, new Map(Array.from(inTurn, (item) => [item, move(item, root)])));
    attachments.state = "owned";
  }

  /** A payload that can be posted or decoded while this one stays whole. Ports and streams are not copied. */
  fork(): Payload {
    this.memory.markForked();
    if (this.attachments === undefined) return this;
    const copy = new Payload(this.memory, this.start, this.end, { ...this.attachments, state: "owned" });
    copy.replaceMoved(copyOf);
    return copy;
  }

  /** A payload that was received, made fit to be kept and posted on. */
  forwarded(): Payload {
    if (this.memory.isShared) return Payload.fromPort(this.toPort());
    const values = this.attachments?.values;
    if (values !== undefined) this.attachments = { ...attachmentsOf(values), moved: values.filter(isMovable) };
    return this;
  }

  /** Puts other objects in the place of those that posting moves. */
  replaceMoved(replace: (item: Movable) => Movable): void {
    replaceIn(this.attachments!, new Map(this.attachments!.moved.map((item) => [item, replace(item)])));
  }

  toPort(): PortPayload {
    return {
      bytes: copyOfBytes(this.memory.bytes.subarray(this.start, this.end)).buffer,
      values: this.attachments?.values,
    };
  }

  /** Sends this payload as a {@linkcode PortPayload} with the fields of `label` added, giving up its attachments. */
  post(port: { postMessage(message: never, transfer: Array<Transferable>): void }, label?: object): void {
    const message = Object.assign(this.toPort(), label), moved = this.attachments?.moved ?? [];
    countMovedOn(bytesIn(moved));
    port.postMessage(message as never, [message.bytes, ...moved] as Array<Transferable>);
    if (moved.length > 0) this.attachments!.state = "spent";
  }
}

export function replaceIn(attachments: Attachments, replacements: ReadonlyMap<unknown, Movable>): void {
  const { values, moved, marked } = attachments, swap = <T>(item: T): T => replacements.get(item) as T ?? item;
  Object.assign(attachments, { values: values.map(swap), moved: moved.map(swap), marked: marked.map(swap) });
}

/** Takes a part of `root` away from its holder. Throws `Uncloneable`. */
function move(item: Movable, root: unknown): Movable {
  try {
    const taken = isQuickToMove(item) ? item.transfer() : structuredClone(item, { transfer: [item as Transferable] });
    movedAway.add(item);
    return taken;
  } catch (cause) {
    const remedy = isBuffer(item)
      ? "such a buffer belongs to an addon or to WebAssembly. Leave it out of 'transfer', and it is copied"
      : "'transfer' takes buffers, open ports, streams that are not locked, and canvases that have no context";
    const refusal = new Uncloneable(`cannot be moved (${cause}); ${remedy}`, { cause });
    throw located(refusal, root, (part) => part === item || (ArrayBuffer.isView(part) && part.buffer === item));
  }
}

function isStuck(item: Movable): boolean {
  if (!isBuffer(item)) return (item as ReadableStream).locked === true;
  try {
    // No buffer can be this long, so it stays where it is. One that can never move is refused for that reason first.
    item.transfer?.(Number.MAX_SAFE_INTEGER);
  } catch (error) {
    return (error as Error).name === "TypeError";
  }
  return false;
}

function isMovable(value: unknown): value is Movable {
  return isBuffer(value) || isMovableObject(value);
}

/** Node 20 has no such method, and Node's small buffers may be a pool that other code still uses. */
function isQuickToMove(item: Movable): item is ArrayBuffer {
  return isBuffer(item) && item.byteLength > 2 ** 16 && item.transfer !== undefined;
}

function copyOf(item: Movable): Movable {
  return isBuffer(item) && item.byteLength > 0 ? structuredClone(item) : item;
}

function bytesIn(values: ReadonlyArray<unknown> = NONE): number {
  let bytes = 0;
  for (const item of values) {
    if (isBuffer(item)) bytes += item.byteLength;
    else if (typeof item === "string") bytes += 2 * item.length;
    else if (item instanceof Blob) bytes += item.size;
  }
  return bytes;
}
