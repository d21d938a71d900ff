/** The workloads on which the pools are compared. */
import { burn, type Item } from "./work.ts";

export interface Row {
  readonly label: string;
  /** `map` and `many` keep tasks in flight: a peer 256 of them, or `inFlight`. `one` waits for each. */
  readonly mode: "map" | "many" | "one";
  readonly inFlight?: number;
  readonly task: "double" | "price" | "burn" | "echo" | "fail" | "move" | "render" | "parse";
  /** The least ratio to the fastest peer, or with `ofBare` to threads that have no pool at all. */
  readonly target: number;
  readonly ofBare?: boolean;
  /** Counts of tasks are multiples of this. */
  readonly step?: number;
  /** Comes before the first `input`. It may give the `step`. */
  prepare?(): Promise<number> | void;
  input(index: number): unknown;
  // deno-lint-ignore no-explicit-any
  isRight(result: any, index: number): boolean;
}

const item = (id: number): Item => ({ id, name: `item-${id}`, price: 2.5, qty: id & 7, tags: ["a", "b"] });
export const smallObject = {
  task: "price",
  input: item,
  isRight: (result: { id: number; total: number }, id: number) => result.id === id && result.total === 2.5 * (id & 7),
} as const;

export const aNumber = {
  task: "double",
  input: (i: number) => i,
  isRight: (n: number, i: number) => n === 2 * i,
} as const;

/** The rows, for a machine that does `roundsPerMicro` rounds of `burn` in a microsecond. */
export function rowsFor(roundsPerMicro: number): Record<string, Row> {
  const burning = (microsOf: (index: number) => number): Pick<Row, "task" | "input" | "isRight" | "mode"> => {
    const answers = new Map<number, number>(), input = (index: number) => Math.round(microsOf(index) * roundsPerMicro);
    for (const rounds of [input(0), input(50)]) answers.set(rounds, burn(rounds));
    return { mode: "map", task: "burn", input, isRight: (result, index) => result === answers.get(input(index)) };
  };
  const text = "The quick brown fox jumps over the lazy dog. ".repeat(50).slice(0, 2040);
  const orders = Array.from({ length: 33 }, (_, n) => ({
    number: 1000 + n,
    customer: { name: `Customer ${n}`, email: `c${n}@example.com`, active: n % 2 === 0 },
    lines: [item(n), item(n + 1), item(n + 2)],
  }));
  const table = new Map(Array.from({ length: 100 }, (_, n) => [`key-${n}`, n]));
  const megabyte = new Uint8Array(2 ** 20).fill(1);
  let moved = new Uint8Array(2 ** 24).fill(1);

  return {
    number: { label: "`map`, number in and out", mode: "map", target: 50, ...aNumber },
    object: { label: "`map`, small object", mode: "map", target: 14, ...smallObject },
    short: { label: "`map`, 15 µs tasks", target: 2.3, ...burning(() => 15) },
    fibers: { label: "`run` from 256 fibers, small object", mode: "many", target: 3.5, ...smallObject },
    single: { label: "`run` one at a time, small object", mode: "one", target: 4, ...smallObject },
    string: {
      label: "`map`, 2 KB string",
      mode: "map",
      task: "echo",
      target: 2,
      input: (i) => text + i,
      isRight: (result, i) => result.length > text.length && result.endsWith(String(i)),
    },
    nested: {
      label: "`map`, 10 KB of nested plain data",
      mode: "map",
      task: "echo",
      target: 1,
      input: (id) => ({ id, orders }),
      isRight: (result, id) => result.id === id && result.orders[32].lines[2].name === "item-34",
    },
    table: {
      label: "`run`, a `Map` of 100 entries",
      mode: "many",
      task: "echo",
      target: 0.9,
      input: () => table,
      isRight: (map) => map.get("key-99") === 99,
    },
    copied: {
      label: "`run`, 1 MB of bytes copied",
      mode: "many",
      inFlight: 8,
      task: "echo",
      target: 0.9,
      input: () => megabyte,
      isRight: (bytes) => bytes.length === 2 ** 20 && bytes.at(-1) === 1,
    },
    moved: {
      label: "`run`, 16 MB transferred",
      mode: "one",
      task: "move",
      target: 0.9,
      input: () => moved,
      isRight: (bytes) => moved.length === 0 && (moved = bytes).at(-1) === 1,
    },
    long: { label: "`map`, 1 ms tasks", target: 0.95, ofBare: true, ...burning(() => 1000) },
    uneven: {
      label: "`map`, one 50 ms task in each hundred of 100 µs",
      target: 0.95,
      ofBare: true,
      step: 200,
      ...burning((index) => index % 100 === 50 ? 50_000 : 100),
    },
  };
}
