// Tasks that load no Effect. Those that take an id mark the test's board.
import process from "node:process";
import { isMainThread } from "node:worker_threads";
import { defineTasks, type TaskContext, transfer } from "@spindle/executor/task";
import { Board, FAIL } from "./board.ts";
import { MISMATCH } from "./mismatch.ts";

export class Point {
  x;
  y;
  constructor(x: number, y: number) {
    this.x = x;
    this.y = y;
  }
  get length() {
    return Math.hypot(this.x, this.y);
  }
}

export class QuotaError extends RangeError {
  override name = "QuotaError";
  used;
  constructor(message: string, used: number, options?: ErrorOptions) {
    super(message, options);
    this.used = used;
  }
}

class Unlisted extends TypeError {
  readonly _tag = "Unlisted";
  code = 7;
}
Unlisted.prototype.name = "Unlisted";

let turns = 0;

function marked<A>(body: (board: Board, id: number, context: TaskContext) => A) {
  return (id: number, context: TaskContext) => {
    const board = Board.of(context);
    board.enter(id);
    return body(board, id, context);
  };
}

export const tasks = defineTasks(import.meta, {
  echo: (value: unknown) => value,
  classOf: (value: object) => value.constructor.name,
  double: (n: number) => n * 2,
  doubleLater: async (n: number) => await Promise.resolve(n * 2),
  whoAmI: (_: void, { threadName }) => threadName,
  threadData: (_: void, { threadData }) => threadData,
  isOnHost: () => isMainThread,
  mark: marked((_, id) => id),
  /** How many of these the thread has run before. */
  turn: () => turns++,
  /** Sets its word of `threadData`. */
  flag: (id: number, { threadData }) => void Atomics.store(threadData as Int32Array, id, 1),
  failOn: ({ n, bad }: { n: number; bad: number }) => {
    if (n === bad) throw new Error(`bad ${n}`);
    return n;
  },

  /** Holds its thread until its gate opens or it is interrupted. It never holds the host. */
  gated: marked((board, id, { threadName, interrupted }) => {
    const end = (verdict: number) => {
      board.exit(id);
      if (verdict === FAIL) throw new Error("failed on request");
      return threadName;
    };
    return threadName === "caller" ? end(0) : board.hold(id, interrupted, end);
  }),
  /** Holds its thread until its gate opens, whatever happens. */
  stubborn: marked((board, id) => {
    board.block(id);
    board.exit(id);
    return id;
  }),
  untilAborted: marked(async (board, id, { signal }) => {
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    board.exit(id);
  }),
  /** Answers an interruption, then cleans up until its gate opens. */
  slowCleanup: marked(async (board, id, { signal }) => {
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    board.enter(id + 1);
    await board.opened(id);
    board.exit(id);
  }),
  wasInterrupted: (_: void, { interrupted, signal }) => interrupted() || signal.aborted,
  neverSettles: marked(() => new Promise<never>(() => {})),
  listensButNeverSettles: marked((_, __, { signal }) => new Promise<never>(() => signal.throwIfAborted)),
  spin: marked(() => {
    for (;;);
  }),
  spinInRegExp: marked(() => {
    while (!/^(a+)+$/.test(MISMATCH));
  }),
  spinInConsole: marked(() => {
    for (;;) console.dir(undefined);
  }),

  crash: ({ id, how }: { id: number; how: "throw" | "reject" | "exit" | "close" }, context) => {
    Board.of(context).enter(id);
    if (how === "throw") {
      setTimeout(function explode() {
        throw new QuotaError("boom", 1);
      });
    }
    if (how === "reject") Promise.reject(new QuotaError("boom", 1));
    if (how === "exit") (globalThis.Deno ?? process).exit(3);
    if (how === "close") (globalThis.close ?? process.exit)();
    return new Promise<never>(() => {});
  },
  /** Returns, and leaves behind an error that fires when its gate opens. */
  leaveBomb: marked((board, id) => {
    board.opened(id).then(() => {
      board.exit(id);
      throw new Error("left behind");
    });
  }),

  throwValue: (value: unknown) => {
    throw value;
  },
  throwRich: function thrower() {
    const causes = new AggregateError([new Unlisted("first"), new SyntaxError("second")], "both");
    throw new QuotaError("over quota", 11, { cause: causes });
  },
  readMissingFile: () => Deno.readTextFileSync(new URL("./missing", import.meta.url)),
  returnUncloneable: () => ({ rows: [{ ok: 1 }, { format() {} }] }),
  makeKey: () => crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]),
  returnDeep: (depth: number) => Array.from({ length: depth }).reduce((inner) => [inner], 0),
  pointLength: (point: Point) => [point.length, new Point(point.y, point.x)] as const,
  bytes: (size: number) => new Uint8Array(size).fill(7),
  /** Marks 0 if the result is large. */
  sized: (size: number, context) => (size > 1 && Board.of(context).enter(0), new Uint8Array(size)),
  incrementInPlace: (bytes: Uint8Array) => {
    bytes[0]++;
    return transfer({ bytes }, [bytes.buffer]);
  },
  greetOnPort: ({ port }: { port: MessagePort }) => {
    port.postMessage("hello");
    port.close();
  },

  *count(to: number) {
    for (let i = 0; i < to; i++) yield i;
  },
  async *mixedThenThrow(rounds: number) {
    for (let i = 0; i < rounds; i++) yield i % 3 === 0 ? new Uint8Array(260_000).fill(i) : await Promise.resolve(i);
    throw new Error("at the end");
  },
  /** Marks `id` for each element, and `id` exited in its clean-up. */
  *endless(id: number, context) {
    try {
      for (let i = 0;; i++) {
        Board.of(context).enter(id);
        yield i;
      }
    } finally {
      Board.of(context).exit(id);
    }
  },
  *yieldUncloneable() {
    yield 1;
    yield () => {};
  },
}, { classes: [Point, QuotaError] });
