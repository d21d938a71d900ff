/** The functions that every pool runs. */

export interface Item {
  id: number;
  name: string;
  price: number;
  qty: number;
  tags: Array<string>;
}

export function double(n: number): number {
  return n * 2;
}

export function price({ id, name, price, qty }: Item): { id: number; name: string; total: number } {
  return { id, name, total: price * qty };
}

/** Arithmetic of a set length. A loop on the clock would hide the time that its thread was not running. */
export function burn(rounds: number): number {
  let state = 1;
  for (let i = 0; i < rounds; i++) state = Math.imul(state, 1664525) + 1013904223 | 0;
  return state;
}

export function echo<T>(value: T): T {
  return value;
}

export function fail(n: number): never {
  throw new RangeError(`Item ${n} is out of stock`);
}

/** Awaits `millis`, and then computes for so many rounds. */
export async function pause({ millis, rounds }: { millis: number; rounds: number }): Promise<number> {
  await new Promise((resolve) => setTimeout(resolve, millis));
  return burn(rounds);
}

type Libraries = typeof import("./libraries.ts");
let loading: Promise<Libraries> | undefined;

/** Only the rows that need them pay for loading them. */
export function libraries(): Promise<Libraries> {
  return loading ??= import(import.meta.resolve("./libraries.ts"));
}

export const render = async (text: string): Promise<string> => (await libraries()).render(text);
export const parse = async (source: string): Promise<object> => (await libraries()).parse(source);

export function fib(n: number): number {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

/** Calls back `count` times, so many at once, and checks that each number comes back doubled. */
export async function askMany(ask: (n: number) => Promise<number>, count: number, inFlight: number): Promise<void> {
  let next = 0;
  await Promise.all(Array.from({ length: inFlight }, async () => {
    for (let n; (n = next++) < count;) if (await ask(n) !== 2 * n) throw new Error("Wrong answer");
  }));
}

/** The loop that `Loops.java` has too. In an uneven one, the steps of an index grow with it. */
export function sumOfSteps(from: number, to: number, shape: string): number {
  let sum = 0;
  for (let i = from; i < to; i++) sum += burn(shape === "even" ? 500 + (i & 1) : i >> 5) & 255;
  return sum;
}
