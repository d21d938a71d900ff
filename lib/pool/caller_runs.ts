/** The `callerRuns` policy: the task runs on the host, through the same code as in a thread. */
import { Kind, type Message } from "../channel/protocol.ts";
import { Execution, type Outlet } from "../thread/execution.ts";
import { hostRunner } from "../thread/inline_thread.ts";
import type { Runner } from "../thread/runner.ts";
import type { Pool } from "./core.ts";
import { limitRunning } from "./interruption.ts";
import type { Job } from "./job.ts";
import { conclude, relayLog } from "./outcomes.ts";
import { passElement } from "./reports.ts";

const THREAD_NAME = "caller";

const callers = new WeakMap<Pool, { readonly runner: Runner; running: number }>();

/** Runs a job on the host. As in Java, hooks do not run for it, and shutdown neither waits for it nor interrupts it. */
export function runOnCaller(pool: Pool, job: Job): void {
  const caller = callers.get(pool) ?? { runner: hostRunner(pool.fixtures.threadData, pool.context), running: 0 };
  callers.set(pool, caller);
  caller.running++;
  const outlet: Outlet = {
    threadName: THREAD_NAME,
    interrupted: false,
    send: (message) => pool.ctl.decide(() => hearFromCaller(pool, job, message)),
    setLoading: () => true,
    begin() {},
  };
  const execution = new Execution(outlet);
  job.state = "onCaller";
  job.stopTimer();
  job.holder = {
    withdraw: (_, interrupt) => interrupt && pool.ctl.later(() => execution.abort()),
    grant: (elements) => execution.grant(elements),
  };
  pool.ctl.later(async () => {
    const outcome = await caller.runner.run(job, execution);
    execution.end();
    caller.running--;
    pool.ctl.decide(() => {
      conclude(pool, job, outcome);
      pool.release(job);
    });
    if (pool.ctl.hasReached("TIDYING")) await releaseCaller(pool);
  });
}

/** Releases the layers that were built on the host, unless a task still uses them. That task then does. */
export async function releaseCaller(pool: Pool): Promise<void> {
  const caller = callers.get(pool);
  if (caller?.running === 0) await caller.runner.close();
}

function hearFromCaller(pool: Pool, job: Job, message: Message): void {
  if (message.kind === Kind.Started) limitRunning(pool, job);
  else if (message.kind === Kind.Element) passElement(pool, job, message);
  else if (message.kind !== Kind.Loading) relayLog(pool, job, THREAD_NAME, message);
}
