/** Only type-checked. */
import type { Task, TaskScheduler, ThreadPool } from "@spindle/executor";
import type { Planner, Runner, TaskClient } from "@spindle/bullmq";

declare const pool: ThreadPool, scheduler: TaskScheduler, client: TaskClient, task: Task;

for (const runner of [pool, client] satisfies Array<Runner> as Array<Runner>) {
  runner.run(task, { priority: 1, timeout: 1, queueTimeout: 1, deadline: 1, signal: AbortSignal.abort() });
  runner.map([1], () => task, { ordered: false, window: 1, key: (n) => n });
  // @ts-expect-error Any server may take a job.
  runner.run(task, { affinity: 1 });
  // @ts-expect-error The same.
  runner.map([1], () => task, { affinity: () => 1 });
  // @ts-expect-error A full Redis refuses.
  runner.submit(task, { waitForRoom: true });
}

const rate = { name: "tick", period: 1 };
client.scheduleAtFixedRate(task, rate);
for (const planner of [scheduler, client] satisfies Array<Planner> as Array<Planner>) {
  planner.scheduleAtFixedRate(task, { ...rate, onFailure: "continue", missed: "runOnce" });
  planner.scheduleCron(task, { name: "tick", cron: "@daily" });
  // @ts-expect-error A scheduler would stop at a failure.
  planner.scheduleAtFixedRate(task, { ...rate, missed: "runOnce" });
  // @ts-expect-error A scheduler would catch up.
  planner.scheduleAtFixedRate(task, { ...rate, onFailure: "continue" });
  // @ts-expect-error Redis does not skip.
  planner.scheduleCron(task, { name: "tick", cron: "@daily", missed: "skip" });
  // @ts-expect-error Any server may take a job.
  planner.schedule(task, 1, { affinity: 1 });
}
