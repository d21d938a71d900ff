import { StartFailed } from "../errors.ts";
import { admitWaiter } from "./admission.ts";
import type { Pool } from "./core.ts";
import { runTask } from "./dispatch.ts";
import { addWorker } from "./headcount.ts";
import { failWaiting } from "./recovery.ts";
import { tryTerminate } from "./termination.ts";

/**
 * Ends every decision by restoring what must hold between them, so that no path can forget to:
 * no job is queued while a thread idles, none waits while there is room, a queue has a thread and
 * a full window, and a pool with nothing left terminates.
 */
export function review(pool: Pool): void {
  const { backlog, idle } = pool;
  do {
    while (idle.length > 0 && backlog.size > 0) {
      const job = backlog.poll();
      if (job === undefined) break;
      runTask(pool, idle.pop()!, job);
    }
  } while (admitWaiter(pool));

  if (backlog.size + pool.waiters.size > 0) {
    if (pool.usableThreads === 0 && addWorker(pool, pool.settings.maxSize) === undefined) {
      const message = `Pool ${pool.label} has no usable thread: ${pool.strays.running} were abandoned and still run`;
      failWaiting(pool, new StartFailed({ message }));
    }
    backlog.mirror();
  }
  if (pool.ctl.state !== "RUNNING") tryTerminate(pool);
}
