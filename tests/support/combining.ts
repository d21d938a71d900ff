// Tasks for tests of two features at once. The module loads no Effect.
import { setTimeout } from "node:timers/promises";
import { codec, defineTasks } from "@spindle/executor/task";
import { Board } from "./board.ts";

let isOpen = false, inside = 0, hasRun = false, counted = 0;

export const combining = defineTasks(import.meta, {
  *inTransaction(rows: number) {
    isOpen = true;
    try {
      for (let i = 0; i < rows; i++) yield i;
    } finally {
      isOpen = false;
    }
  },
  seesTransaction: () => isOpen,
  async countsOthers() {
    const others = inside++;
    await setTimeout(3);
    inside--;
    return others;
  },
  async *slowly() {
    for (;;) yield await setTimeout(1, 0);
  },
  /** Marks `id` for each, and `id` exited in its clean-up. */
  *megabytes({ id, count }: { id: number; count: number }, context) {
    try {
      for (let i = 0; i < count; i++) {
        Board.of(context).enter(id);
        yield new Uint8Array(2 ** 20);
      }
    } finally {
      Board.of(context).exit(id);
    }
  },
  *thenThrows() {
    yield* [1, 2];
    throw new Error("the stream broke");
  },
  busy(millis: number) {
    for (const start = performance.now(); performance.now() - start < millis;);
  },

  flag: (_ballast?: Uint8Array) => void (hasRun = true),
  isFlagged: (_ballast?: Uint8Array) => hasRun,
  async poll(ballast: Uint8Array | undefined, { subtask }): Promise<void> {
    while (!await subtask(combining.isFlagged(ballast)));
  },
  /** Its oldest subtask is what the two others loop for. */
  async pollers(bytes: number, { subtask }): Promise<void> {
    const ballast = bytes > 0 ? new Uint8Array(bytes) : undefined;
    hasRun = false;
    await Promise.all([combining.flag(ballast), combining.poll(ballast), combining.poll(ballast)].map(subtask));
  },

  count: () => counted++,
  /** Forks three times, with a long pause, and gives the number of others that have run meanwhile. */
  async inSteps(_: number, { subtask }): Promise<number> {
    const before = counted;
    await subtask(combining.busy(150));
    await subtask(combining.busy(0));
    return await subtask(combining.count()) - before;
  },
  /** Gives the number of slow rounds that pass until so many others have run. */
  async slowLoop(others: number, { subtask }): Promise<number> {
    let rounds = 0;
    for (; counted < others; rounds++) await subtask(combining.busy(110));
    return rounds;
  },
  async afterOlder([name, older]: ["inSteps" | "slowLoop", number], { subtask }): Promise<number> {
    const tasks = [...Array.from({ length: older }, () => combining.count()), combining[name](older)];
    return (await Promise.all(tasks.map(subtask))).at(-1);
  },
});

export class Box {
  n;
  constructor(n: number) {
    this.n = n;
  }
}

/** `call` runs whenever a box is rebuilt. */
export const onDecode = { call() {} };

export const boxing = defineTasks(import.meta, {
  box: (n: number, context) => (Board.of(context).enter(n), new Box(n)),
  throwBox(n: number, context) {
    Board.of(context).enter(n);
    throw new Box(n);
  },
  *boxes(count: number) {
    for (let n = 0; n < count; n++) yield new Box(n);
  },
  open: (box: Box) => box.n,
}, { codecs: [codec(Box, ({ n }) => n, (n) => (onDecode.call(), new Box(n)))] });

export class Counter {
  counts;
  constructor(counts: Map<string, number>) {
    this.counts = counts;
  }
}

export class Name {
  text;
  constructor(text: string) {
    this.text = text;
  }
}

const scratch = new Uint8Array(300_000);

/** Its codecs keep what they are given, and use one buffer for every value. */
export const thrifty = defineTasks(import.meta, {
  read: ({ value: { counts } }: { value: Counter }) => counts.set("reads", counts.get("reads")! + 1).get("reads"),
  texts: (names: Array<Name>) => names.map(({ text }) => text),
}, {
  codecs: [
    codec(Counter, ({ counts }) => counts, (counts) => new Counter(counts)),
    codec(
      Name,
      ({ text }) => scratch.subarray(0, new TextEncoder().encodeInto(text, scratch).written),
      (bytes) => new Name(new TextDecoder().decode(bytes)),
    ),
  ],
});
