import { serveTasks } from "@spindle/executor/thread";
import { tasks } from "./tasks.js";

serveTasks(tasks);
