import { defineTasks } from "@spindle/executor/task";

export const typed = defineTasks(import.meta, { square: (n: number): number => n * n });
