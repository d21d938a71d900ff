// The host never imports this.
import { defineTasks } from "@spindle/executor/task";

export const tasks = defineTasks(import.meta, { greet: (name: string) => `hello, ${name}` });
