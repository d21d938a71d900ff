import { type Task, transfer } from "@spindle/executor/task";
import type { Row } from "../rows.ts";
import { tasks } from "./spindle_tasks.ts";

export function taskMaker(row: Row): (input: unknown) => Task {
  if (row.task !== "move") return tasks[row.task] as (input: unknown) => Task;
  return (input) => tasks.move(transfer(input as Uint8Array, [(input as Uint8Array).buffer]));
}
