import { serveTasks } from "@spindle/executor/thread";
import { tasks } from "../tasks.ts";

serveTasks(tasks);
