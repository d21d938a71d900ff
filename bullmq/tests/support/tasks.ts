import * as Config from "effect/Config";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { codec, defineTasks, transfer } from "@spindle/executor/task";

export class Point {
  constructor(public x, public y) {}
}
export class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  toString() {
    return `${this.#cents} cents`;
  }
}
export class Vault {
  constructor(public content) {}
}
export class OutOfStock extends Data.TaggedError("OutOfStock") {}

const pause = (millis) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);

/** The lines that `note` has added to a file. */
export function notes(file) {
  try {
    return Deno.readTextFileSync(file).split("\n").slice(0, -1);
  } catch {
    return [];
  }
}

export function note(file, text) {
  Deno.writeTextFileSync(file, `${text}\n`, { append: true });
}

async function awaitGate(file) {
  note(file, Deno.pid);
  while (notes(`${file}.open`).length === 0) await new Promise((resolve) => setTimeout(resolve, 5));
}

export const tasks = defineTasks(import.meta, {
  echo: (value) => value,
  where: (n) => (pause(1), { n, pid: Deno.pid }),
  note: ({ file, text }) => note(file, text),
  /** Notes its start, then blocks its thread until `<file>.open` has a line. */
  gate: (file) => {
    note(file, Deno.pid);
    while (notes(`${file}.open`).length === 0) pause(5);
    return Deno.pid;
  },
  awaitGate,
  bytesAfterGate: (file) => awaitGate(file).then(() => new Uint8Array(100_000)),
  untilInterrupted: (file, { interrupted }) => {
    note(file, "began");
    while (!interrupted()) pause(1);
    note(file, "interrupted");
  },
  setting: (name) => Config.String(name),
  spanned: () =>
    Effect.withSpan(Effect.map(Effect.currentSpan, ({ traceId, parent }) => [traceId, parent.value?.spanId]), "inner"),
  sum: async ({ numbers, from, to }, { subtask }) => {
    if (to - from === 1) return numbers.value[from];
    const middle = (from + to) >> 1, halves = [[from, middle], [middle, to]];
    const [a, b] = await Promise.all(halves.map(([from, to]) => subtask(tasks.sum({ numbers, from, to }))));
    return a + b;
  },
  throws: (file) => {
    note(file, "ran");
    throw Object.assign(new RangeError("too far"), { code: 7 });
  },
  fails: (sku) => Effect.fail(new OutOfStock({ sku, at: new Point(1, 2) })),
  dies: () => Effect.die(new TypeError("broken")),
  lengthOf: (redacted) => Redacted.value(redacted).length,
  secret: (how) => {
    const token = Redacted.make("hunter2hunter2"), error = Object.assign(new Error("denied"), { token });
    if (how === "throw") throw error;
    if (how === "die") return Effect.die(error);
    if (how === "fail") return Effect.fail(new OutOfStock({ token }));
    return { padding: new Uint8Array(how === "long" ? 100_000 : 0), token };
  },
  crashes: ({ file, times }) => {
    note(file, "ran");
    return notes(file).length <= times ? Deno.exit(1) : "survived";
  },
  bytes: (length) => {
    const bytes = new Uint8Array(length).fill(7);
    return transfer(bytes, [bytes.buffer]);
  },
  shared: () => ({ counts: new Int32Array(new SharedArrayBuffer(8)) }),
  "odd:name {x}\n": () => "odd",
}, {
  classes: [Point, OutOfStock],
  codecs: [
    codec(Money, (money) => parseInt(`${money}`), (cents) => new Money(cents)),
    codec(Vault, ({ content }) => [content], ([content]) => new Vault(content)),
  ],
});
