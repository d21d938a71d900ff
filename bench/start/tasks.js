import { defineTasks } from "@spindle/executor/task";

export const tasks = defineTasks(import.meta, { double: (n) => 2 * n });
