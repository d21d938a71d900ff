// Task sets with a `setup`. They mark the test's board: 0 counts the setups, and the exits of 0 their releases.
import { setImmediate } from "node:timers/promises";
import { defineTasks } from "@spindle/executor/task";
import { Board } from "./board.ts";

let isOpen = false;

export const opened = defineTasks(import.meta, { isOpen: () => isOpen }, {
  async setup(threadData) {
    const board = new Board(threadData);
    await 0;
    if (board.takeNumber() === 0 && board.entries(1) > 0) throw new Error("not yet");
    isOpen = true;
    if (board.entries(2) > 0) await board.opened(2);
    const release = () => setImmediate().then(() => (isOpen = false, board.exit(0)));
    return { [Symbol.asyncDispose]: release };
  },
});

export const leaky = defineTasks(import.meta, { leak: () => {} }, {
  setup: () => () => Promise.reject(new Error("stuck")),
});

export const wrong = defineTasks(import.meta, { never: () => {} }, { setup: () => 5 as never });
