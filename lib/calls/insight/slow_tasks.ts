import * as Effect from "effect/Effect";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import type { RunRecord } from "../../pool/telemetry.ts";
import type { PoolView } from "./view.ts";

/** An idle pool is looked at no more often. */
const SHORTEST_WAIT_MILLIS = 10;

/** Reports each task that runs for `slowTask`, once. Gives the way to stop. */
export function watchSlowTasks(pool: PoolView): Cancel {
  const { telemetry, settings: { slowTask } } = pool.parts;
  /** The slots whose current run has been reported. */
  const reported = new Set<string>();
  const slotOf = ({ thread, slot }: RunRecord): string => `${slot} ${thread}`;
  const log = ({ name, thread, runningMillis }: RunRecord, verb: string, stack = ""): void => {
    const text = `Task ${JSON.stringify(name)} ${verb} for ${Math.round(runningMillis)} ms on thread ${
      JSON.stringify(thread)
    }`;
    telemetry.log(Effect.logWarning(text + stack));
    telemetry.emit({ _tag: "SlowTask", name, thread, runningMillis });
  };
  const look = (): void => {
    let wait = slowTask;
    const runs = pool.running();
    // A job that went back to the queue has left its slot with no end.
    for (const slot of reported) if (!runs.some((run) => slotOf(run) === slot)) reported.delete(slot);
    for (const run of runs.filter((run) => !reported.has(slotOf(run)))) {
      if (run.runningMillis < slowTask) wait = Math.min(wait, slowTask - run.runningMillis);
      else {
        const stack = pool.threads().get(run.thread)?.stack;
        reported.add(slotOf(run));
        if (stack === undefined) log(run, "has run");
        else stack().then((frames) => log(run, "has run", frames));
      }
    }
    if (cancel !== undefined) cancel = realTimer(Math.max(wait, SHORTEST_WAIT_MILLIS), look, false);
  };
  let cancel: Cancel | undefined = realTimer(slowTask, look, false);
  const stopListening = telemetry.onRunEnd((run) => {
    const wasReported = reported.size > 0 && reported.delete(slotOf(run));
    if (!wasReported && run.runningMillis >= slowTask) log(run, "ran");
  });
  return () => {
    stopListening();
    cancel?.();
    cancel = undefined;
  };
}
