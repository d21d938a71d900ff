import { defineTasks } from "@spindle/executor/task";
import { work } from "./work.js";

export interface Input {
  readonly n: number;
  readonly length: number;
}

export const tasks = defineTasks(import.meta, { work: (input: Input): unknown => work(input) });
