import * as threads from "node:worker_threads";
import type { ThreadMailbox } from "../channel/mailbox.ts";

/** Long enough for a stop, which the host sends right after it condemns, to arrive. */
const STANDSTILL_MILLIS = 50;

/** Does what a thread must do for `terminate()` to reach it in the middle of synchronous code. */
export async function becomeStoppable(mailbox: ThreadMailbox): Promise<void> {
  // A stop that lands inside `console` is swallowed there, so a condemned thread stays out.
  for (const name of ["log", "info", "debug", "warn", "error", "trace", "dir", "table"] as const) {
    const write = console[name] as (...data: Array<unknown>) => void;
    console[name] = (...data: Array<unknown>): void => {
      if (!mailbox.condemned) return write.apply(console, data);
      mailbox.standStill(STANDSTILL_MILLIS);
      // The one stop that the host can send must have landed in the call before this one. Unwind the task instead.
      throw new Error("The thread is being stopped");
    };
  }
  // Deno interrupts running code only in a thread that holds a Web Lock. Node needs none, and may have none.
  const { locks } = threads as { locks?: LockManager };
  if (locks === undefined) return;
  await new Promise<void>((held) => {
    locks.request("@spindle/executor", { mode: "shared" }, () => {
      held();
      return new Promise(() => {});
    });
  });
}

interface LockManager {
  request(name: string, options: { mode: "shared" }, hold: () => Promise<unknown>): unknown;
}
