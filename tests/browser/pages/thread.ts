import { serveTasks } from "@spindle/executor/thread";
import { Counter, tasks } from "./tasks.ts";

// The host's first message would be lost meanwhile.
await new Promise((resolve) => setTimeout(resolve, 5));
if (self.name === "throws") throw new Error("no start");
if (self.name === "makesPool") {
  const { createPool, ThreadFactory } = await import("@spindle/executor/promises");
  const worker = () => new Worker(location.href, { type: "module", name: self.name });
  createPool({ factory: ThreadFactory.browser({ worker }) }).run(tasks.echo(1));
}
serveTasks(tasks, Counter);
