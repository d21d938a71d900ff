import { serveTasks } from "@spindle/executor/thread";
import { HEIRS, testators } from "./context_tasks.ts";

serveTasks(testators, ...HEIRS);
