/** Ordinary inputs, with one promise per call, as a server makes them. `SCALE` multiplies their sizes. */
import process from "node:process";
import { aNumber, type Row, smallObject } from "./rows.ts";

const SCALE = Number(process.env.SCALE ?? 1);

const listOf = <T>(length: number, make: (index: number) => T): Array<T> =>
  Array.from({ length: Math.ceil(length * SCALE) }, (_, i) => make(i));
const textOf = (length: number, sentence: string): string =>
  listOf(length, (i) => sentence[i % sentence.length]).join("");

/** A value that is sent there and back. It is made only for a row that is run, and `mark` gives something that checks it. */
function echoing<T>(label: string, target: number, inFlight: number, make: () => T, mark: (value: T) => unknown): Row {
  let value: T, expected: unknown;
  const prepare = (): void => void (expected = mark(value = make()));
  return {
    label,
    target,
    inFlight,
    mode: "many",
    task: "echo",
    prepare,
    input: () => value,
    isRight: (it) => mark(it) === expected,
  };
}

const ENGLISH = "The quick brown fox jumps over the lazy dog. ";
const tail = (text: string): string => text.length + text.slice(-8);
const last = <T>(list: ArrayLike<T>): T => list[list.length - 1];
const bytesOf = (length: number): Uint8Array => Uint8Array.from(listOf(length, (i) => i % 251));

export const PROMISE_ROWS: Record<string, Row> = {
  numbers: { label: "A number, 256 in flight", mode: "many", target: 25, ...aNumber },
  objects: { label: "A small object, 256 in flight", mode: "many", target: 14, ...smallObject },
  inTurn: { label: "A small object, one at a time", mode: "one", target: 8, ...smallObject },
  throws: {
    label: "A handler that throws",
    mode: "many",
    task: "fail",
    target: 1.2,
    input: (i) => i,
    isRight: (error, i) => String(error.message ?? error).includes(`Item ${i} `),
  },
  ascii: echoing("100 KB of ASCII text", 1.2, 32, () => textOf(100_000, ENGLISH), tail),
  latin: echoing(
    "100 KB of French text",
    1,
    32,
    () => textOf(100_000, "Déjà l'été s'achève, et la forêt dort. "),
    tail,
  ),
  wide: echoing(
    "30,000 characters beyond Latin-1",
    1,
    32,
    () => textOf(30_000, "線程池把任務交給工人, and so on. "),
    tail,
  ),
  book: echoing("2 MB of text", 1, 8, () => textOf(2_000_000, ENGLISH), tail),
  doubles: echoing("10,000 doubles in an array", 4, 32, () => listOf(10_000, (i) => Math.sin(i)), last),
  words: echoing("5,000 short strings", 1.2, 32, () => listOf(5000, (i) => `word-${(i * 7919).toString(36)}`), last),
  russian: echoing("5,000 short Russian strings", 1, 32, () => listOf(5000, (i) => `слово-${i.toString(36)}`), last),
  lines: echoing("2,000 lines of text", 1, 32, () => listOf(2000, (i) => [i, ENGLISH].join(" ")), last),
  records: echoing(
    "1,000 records with a nested object",
    1.5,
    32,
    () => listOf(1000, (id) => ({ id, name: `User ${id}`, score: id / 7, address: { city: "Lyon", zip: 69000 + id } })),
    (records) => last(records).address.zip,
  ),
  keys: echoing(
    "An object with 5,000 keys",
    1,
    32,
    () => Object.fromEntries(listOf(5000, (i) => [`key-${i}`, i])),
    (object) => object["key-499"],
  ),
  page: echoing("4 KB of bytes", 6, 256, () => bytesOf(4096), last),
  block: echoing("64 KB of bytes", 2, 32, () => bytesOf(65_536), last),
};
