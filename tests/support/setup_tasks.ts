// Task sets with a `setup`. They mark the test's board: 0 counts the setups, and the exits of 0 their releases.
import { defineTasks } from "@spindle/executor/task";
import { Board } from "./board.ts";

let isOpen = false;

export const opened = defineTasks(import.meta, { isOpen: () => isOpen }, {
  async setup(threadData) {
    const board = new Board(threadData);
    await 0;
    if (board.takeNumber() === 0 && board.entries(1) > 0) throw new Error("not yet");
    isOpen = true;
    return { [Symbol.asyncDispose]: () => Promise.resolve((isOpen = false, board.exit(0))) };
  },
});

export const leaky = defineTasks(import.meta, { leak: () => {} }, {
  setup: () => () => Promise.reject(new Error("stuck")),
});

export const wrong = defineTasks(import.meta, { never: () => {} }, { setup: () => 5 as never });
