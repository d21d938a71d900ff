// It ends only if what is paused does not hold the process.
import { createPool, createScheduler } from "@spindle/executor/promises";
import { tasks } from "../support/tasks.ts";

const scheduler = createScheduler(createPool());
const later = await scheduler.schedule(tasks.double(1), "1 day");
console.log(await (await scheduler.schedule(tasks.double(2), 1)).result);
later.pause();
