import { defineTasks } from "@spindle/executor/task";
import { version } from "@/lib/version.js";

export const tasks = defineTasks(import.meta, { version: () => version });
