import type { Alarms } from "../../platform/time/alarms.ts";
import { realTimer } from "../../platform/time/timers.ts";
import type { Settings } from "../settings.ts";
import { CHECK_MILLIS, type Slot } from "./slot.ts";
import type { Slots } from "./slots.ts";

/** How long a job that was handed to a thread with other jobs may wait behind one of them that has begun to compute. */
const BUSY_CHECK_MILLIS = 1;

/**
 * Watches that one thread takes up its latest job. It does not while another of its tasks computes, or when an earlier
 * one has left a loop behind.
 */
export class PickUp {
  readonly #slots: Slots;
  readonly #alarms: Pick<Alarms<"pickUp">, "set">;
  readonly #settings: Settings;
  /** What the last alarm found, and the period of the one that is set. */
  #checked: { slot?: Slot; run: number; isPending: boolean } = { run: NaN, isPending: false };
  #checkMillis = Infinity;

  constructor(slots: Slots, alarms: Pick<Alarms<"pickUp">, "set">, settings: Settings) {
    this.#slots = slots;
    this.#alarms = alarms;
    this.#settings = settings;
  }

  /** Makes sure that a job that the thread has yet to take up is looked at. */
  watch(): void {
    const { latest, jobCount } = this.#slots;
    if (latest === undefined) return;
    if (latest.job === undefined) {
      // A job that could be computing has a right to block the thread.
      const isBlocked = latest.isRevoked && (jobCount === 0 || this.#slots.areAllPaused);
      return isBlocked ? latest.awaitComingRound() : undefined;
    }
    // `beforeExecute` has been told the thread's name, so the job leaves that thread only if it is blocked for long.
    const stays = this.#settings.beforeExecute !== undefined && !latest.job.isSubtask;
    const millis = jobCount === 1 || stays ? CHECK_MILLIS : BUSY_CHECK_MILLIS;
    const checked = this.#checked;
    if (
      millis >= this.#checkMillis || (!checked.isPending && checked.slot === latest && checked.run === latest.end.run)
    ) {
      return;
    }
    this.#checkMillis = millis;
    this.#alarms.set("pickUp", (ring) => realTimer(millis, ring, false));
  }

  /** For the alarm: the slot whose job the thread has left alone since the last one. */
  check(): Slot | undefined {
    const slot = this.#slots.latest, before = this.#checked;
    this.#checkMillis = Infinity;
    if (slot?.job === undefined || slot === this.#slots.reserved) return undefined;
    const { run, isPending } = this.#checked = { slot, run: slot.end.run, isPending: slot.end.phase === "pending" };
    return isPending && before.slot === slot && before.run === run ? slot : undefined;
  }
}
