import { defineTasks } from "@spindle/executor/task";

export const tasks = defineTasks(import.meta, {
  echo: (value) => value,
  fail() {
    throw new TypeError("wrong");
  },
});
