/** Every change to a pool goes through `decide`, which ends by restoring the invariants. */
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { StartFailed } from "../errors.ts";
import type { StateEvent } from "../lifecycle/ctl.ts";
import { guardHook } from "../lifecycle/hook.ts";
import { fork } from "../platform/effect/fibers.ts";
import { admitWaiter } from "./admission.ts";
import { rehome } from "./affinity/affinity.ts";
import { fillThreads, fillWindows, handOff, readAllReports } from "./dispatcher.ts";
import type { Parts } from "./parts.ts";
import { failWaiting } from "./recovery.ts";
import { balance } from "./subtasks/stealing.ts";

/** Makes a synchronous decision, restores the invariants, and runs what was put off. One inside another is part of it. */
export function decide<A>(parts: Parts, decision: () => A): A {
  const { actions } = parts;
  if (actions.isDeciding) return decision();
  const first = actions.begin();
  try {
    const result = decision();
    review(parts);
    return result;
  } finally {
    actions.end(first);
  }
}

/** A decision that reads every pending report first. */
export function afterReports<A>(parts: Parts, decision: () => A): A {
  return decide(parts, () => {
    readAllReports(parts);
    return decision();
  });
}

/** Changes the run state. False if there is no such edge. */
export function advance({ ctl, telemetry }: Parts, event: StateEvent): boolean {
  const advanced = ctl.apply(event);
  if (advanced) telemetry.emit({ _tag: "StateChanged", state: ctl.state });
  return advanced;
}

/**
 * Ends every decision by restoring what must hold between them, so that no path can forget to:
 * no job is queued while a thread could take it, none waits while there is room, a queue has a thread and
 * a full window, and a pool with nothing left terminates.
 */
function review(parts: Parts): void {
  const { backlog, workers, ctl, settings, actions: { reviews } } = parts;
  do {
    rehome(parts);
    if (!backlog.isEmpty || workers.haveSlotParked) {
      do fillThreads(parts); while (admitWaiter(parts));
      if (workers.usable.size === 0 && !backlog.isEmpty && !workers.addWorker("lost")) {
        const reason = `${workers.abandoned} were abandoned and still run`;
        failWaiting(parts, new StartFailed({ message: `Pool ${settings.label} has no usable thread: ${reason}` }));
      }
    }
    balance(parts);
    fillWindows(parts);
  } while (!handOff(parts));
  for (let i = 0; i < reviews.length; i++) reviews[i]();
  if (ctl.state !== "RUNNING") tryTerminate(parts);
}

/** After shutdown: sends spare threads away, and terminates once nothing is left. */
function tryTerminate(parts: Parts): void {
  const { backlog, workers, settings, telemetry, actions, context, caller } = parts;
  // Idle threads stay for as long as a task may have subtasks for them.
  if (backlog.size > 0 || workers.all.some(({ thread, slots }) => thread?.subtasks && slots.jobCount > 0)) return;
  for (const worker of workers.all) {
    const isSpare = worker.state === "idle" || (worker.state === "starting" && worker.pinned.size === 0);
    if (isSpare) workers.retire(worker, "retired");
  }
  if (workers.all.length > 0) return;
  workers.forgetAbandoned();
  if (!advance(parts, "tidy")) return;
  const tidy = Effect.andThen(
    Effect.promise(() => caller.close()),
    guardHook("terminated", () => settings.terminated ?? Effect.void, telemetry.annotations),
  );
  const terminate = (): void => {
    parts.sharedInputs.close();
    parts.limits.stopIfEmpty();
    actions.later(() => parts.unseen.logAll());
    advance(parts, "terminate");
    actions.later(() => Deferred.doneUnsafe(parts.terminated, Exit.void));
  };
  actions.later(() => fork(context, tidy).addObserver(() => decide(parts, terminate)));
}
