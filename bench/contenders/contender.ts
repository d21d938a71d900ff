import type { Row } from "../rows.ts";

export const THREADS = 2;
export const IN_FLIGHT = 256;

/** A pool under test. */
export interface Contender {
  /** Runs `count` tasks of a row, and throws if a result is wrong. */
  play(row: Row, count: number): Promise<void>;
  close(): Promise<unknown>;
}

export function check(row: Row, result: unknown, index: number): void {
  if (!row.isRight(result, index)) throw new Error(`Wrong result for task ${index} of ${row.label}`);
}

/** How many callers make a row's calls side by side. */
export function callersOf(row: Row): number {
  return row.mode === "one" ? 1 : row.inFlight ?? IN_FLIGHT;
}

/** Plays a row on a pool with a promise per task. */
export async function playWithPromises(
  row: Row,
  count: number,
  run: (input: unknown, transferList: Array<ArrayBuffer> | undefined) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  await Promise.all(Array.from({ length: callersOf(row) }, async () => {
    for (let index; (index = next++) < count;) {
      const input = row.input(index),
        moved = row.task === "move" ? [(input as Uint8Array<ArrayBuffer>).buffer] : undefined;
      const result = run(input, moved);
      check(row, await (row.task === "fail" ? result.catch((error) => error) : result), index);
    }
  }));
}
