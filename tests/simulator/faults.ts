// Faults to put into the pool, which show that the simulator can find each kind.
import { HostSlotWords } from "../../lib/channel/memory/slot_words.ts";
import { Residents } from "../../lib/pool/affinity/residents.ts";
import { Executor } from "../../lib/pool/executor.ts";
import { Job } from "../../lib/pool/job.ts";
import { Line } from "../../lib/pool/line.ts";
import { Slot } from "../../lib/pool/slots/slot.ts";

/** Replaces a method with one that is given the real one first. */
function wrap(target: object, name: string, method: (real: () => unknown, ...args: Array<never>) => unknown) {
  const real = Reflect.get(target, name);
  Reflect.set(target, name, function (this: unknown, ...args: Array<never>) {
    return method(() => real.apply(this, args), ...args);
  });
}

export const FAULTS: Record<string, () => void> = {
  /** A task that never settles is stopped for a queued task, but not for the next with its key. */
  keyedDeadlock: () =>
    wrap(Slot.prototype, "checkGrace", (real, _, demand) => {
      const phase = real();
      return demand === "none" ? undefined : phase;
    }),

  /** A stream never runs ahead, and so holds the thread that its consumer waits for. */
  streamDeadlock: () => wrap(Executor.prototype, "heldUpBy", () => ({ idle: [], waiting: () => [] })),

  /** A job that has lost its thread goes back ahead of all others. */
  priorityInversion: () =>
    wrap(Line.prototype, "putBack", (real, job: Job) => {
      Object.defineProperty(job, "priority", { value: -1, configurable: true });
      real();
      Reflect.deleteProperty(job, "priority");
    }),

  /** A user's codec runs while reports are being read. */
  reenteredReport: () =>
    wrap(Job.prototype, "finish", (real, ending: unknown) => (typeof ending === "function" && ending(), real())),

  /** An actor whose thread has died opens anew, and nobody is told. */
  silentReset: () => wrap(Residents.prototype, "takeLoss", () => undefined),

  /** A task that was running when its thread died is given to another. */
  runsTwice() {
    let isForTimeout = false;
    const begun = Object.getOwnPropertyDescriptor(HostSlotWords.prototype, "begun")!.get!;
    Object.defineProperty(HostSlotWords.prototype, "begun", {
      get() {
        return isForTimeout && begun.call(this);
      },
    });
    wrap(HostSlotWords.prototype, "millisRunBy", (real) => {
      isForTimeout = true;
      const millis = real();
      isForTimeout = false;
      return millis;
    });
  },
};
