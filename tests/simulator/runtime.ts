// The runtime, simulated: its time, ports and waits. The library must be imported only after this has run.
import { type Actor, type Event, world } from "./world.ts";

/** An import of a `node:` module fixes the exports of those that it uses, so this file and `world.ts` have none. */
const replace = (module: string, parts: object) => Object.assign(globalThis.process.getBuiltinModule(module)!, parts);

// Time

const setTimeout = (run: (...args: Array<unknown>) => void, millis = 0, ...args: Array<unknown>) =>
  world.after(millis, () => run(...args));
const setImmediate = (run: () => void) => world.actor.post(run), clear = (event: Event) => world.cancel(event);
const timers = { setTimeout, setImmediate, clearTimeout: clear, clearImmediate: clear };

replace("node:timers", timers);
// Effect's scheduler and Clock use the globals.
Object.assign(globalThis, timers);
Object.getPrototypeOf(performance).now = () => world.time += 0.0002;

Date.now = () => Math.floor(world.time);

// The simulator knows who is running by the async context, so the library must not leave that.
globalThis.process.getBuiltinModule("node:async_hooks").AsyncLocalStorage.snapshot = () => (run, ...args) =>
  run(...args);

// A seed must do the same on every machine.
Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 });

// Ports

/** It passes messages as they are, since the library posts only what it has copied. */
export class Port {
  other!: Port;
  readonly messages: Array<unknown> = [];
  #listener: { actor: Actor; hear(event: { data: unknown }): void } | undefined;
  #onClose: (() => void) | undefined;
  #isClosed = false;
  /** For a thread's port: called if the thread closes it. */
  onClosedHere: (() => void) | undefined;

  set onmessage(hear: (event: { data: unknown }) => void) {
    this.#listener = { actor: world.actor, hear };
    for (const data of this.messages.splice(0)) this.other.postMessage(data);
  }

  postMessage(data: unknown) {
    const listener = this.other.#listener;
    if (listener === undefined) this.other.messages.push(data);
    else listener.actor.post(() => this.other.#isClosed || listener.hear({ data }));
  }

  addEventListener(_: "close", listener: () => void) {
    this.#onClose = listener;
  }

  close() {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.onClosedHere?.();
    if (this.other.#onClose !== undefined) world.host.post(this.other.#onClose);
  }

  start() {}
  unref() {}
}

class MessageChannel {
  readonly port1 = new Port();
  readonly port2 = Object.assign(this.port1.other = new Port(), { other: this.port1 });
}

Object.assign(globalThis, { MessageChannel });
replace("node:worker_threads", { receiveMessageOnPort: (port: Port) => ({ message: port.messages.shift() }) });

// Shared memory

/** The library's layouts have all their state words within this many bytes. What follows is written before it is read. */
const HEADER_BYTES = 16 * 1024;
const spare = new Map<number, Array<SharedArrayBuffer>>(), inUse: Array<SharedArrayBuffer> = [];
let waiters: Array<{ buffer: ArrayBufferLike; byte: number; wake(): void }> = [];

/** Making and collecting shared buffers would take most of the time, so each seed uses those of the last. */
function reuse(Real: SharedArrayBufferConstructor, [bytes]: Array<number>) {
  if (bytes < HEADER_BYTES) return new Real(bytes);
  const buffer = spare.get(bytes)?.pop() ?? new Real(bytes);
  new Uint8Array(buffer, 0, HEADER_BYTES).fill(0);
  inUse.push(buffer);
  return buffer;
}

export function resetRuntime() {
  for (const buffer of inUse.splice(0)) spare.getOrInsert(buffer.byteLength, []).push(buffer);
  waiters = [];
}

/** Lets the host act on a thread that has blocked until it does. */
export const blocked = { runHost() {} };

Object.assign(Atomics, {
  wait(words: Int32Array, index: number, value: number, millis = Infinity) {
    if (words[index] !== value) return "not-equal";
    // A notice that was meant for an earlier wait can come late.
    if (millis === Infinity && world.random.chance(0.2)) return "ok";
    if (millis === Infinity) world.as(world.host, blocked.runHost);
    if (words[index] !== value) return "ok";
    if (millis === Infinity) throw world.violation ??= new Error(`${world.actor.name} waits for the host in vain`);
    return "timed-out";
  },
  waitAsync(words: Int32Array, index: number, value: number) {
    if (words[index] !== value) return { value: "not-equal" };
    const { actor } = world, { promise, resolve } = Promise.withResolvers<void>();
    waiters.push({ buffer: words.buffer, byte: words.byteOffset + 4 * index, wake: () => actor.post(resolve) });
    return { value: promise };
  },
  notify({ buffer, byteOffset }: Int32Array, index: number) {
    waiters = waiters.filter((it) => it.buffer !== buffer || it.byte !== byteOffset + 4 * index || void it.wake());
  },
});

globalThis.SharedArrayBuffer = new Proxy(SharedArrayBuffer, { construct: reuse });
