// An input that its thread decodes only once gate 0 of its board is open.
import { codec, defineTasks } from "@spindle/executor/task";
import { Board } from "./board.ts";

export class SlowInput {
  readonly words;

  constructor(words: Board["words"]) {
    this.words = words;
  }
}

const slowly = codec(SlowInput, ({ words }) => words, (words) => {
  const board = new Board(words);
  board.enter(0);
  board.block(0);
  return new SlowInput(words);
});

export const slowInput = defineTasks(import.meta, { take: (_: SlowInput) => "taken" }, { codecs: [slowly] });
