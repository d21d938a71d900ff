import { defineTasks } from "@spindle/executor/task";
import { handlers } from "./handlers.js";

export const tasks = defineTasks(import.meta, handlers);
