/** No pool: the host does the work itself. */
import * as work from "../work.ts";
import { type Contender, playWithPromises } from "./contender.ts";

export function open(): Contender {
  return {
    play: (row, count) => playWithPromises(row, count, (input) => Promise.resolve(work[row.task as "echo"](input))),
    close: () => Promise.resolve(),
  };
}
