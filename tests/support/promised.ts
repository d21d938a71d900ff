import { assert } from "@std/assert";
import { createPool, type PromisePool, type PromisePoolOptions } from "@spindle/executor/promises";
import { Board } from "./board.ts";
import { register } from "./register.ts";

export function test(
  name: string,
  body: (pool: PromisePool, board: Board) => Promise<void>,
  options?: PromisePoolOptions,
) {
  const fn = async () => {
    const board = new Board(), pool = createPool({ coreSize: 1, threadData: board.words, ...options });
    // Neither an idle pool nor a latch of the board holds the process.
    const hold = setInterval(() => {}, 60_000);
    await body(pool, board).finally(pool.closeNow).finally(() => clearInterval(hold));
  };
  register(name, fn, true);
}

export const reasonOf = (promise: Promise<unknown>) =>
  promise.then(() => assert(false, "It did not reject"), (error) => error);
