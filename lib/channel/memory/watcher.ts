/** How the host waits for a thread's reports: by spinning, by napping through a batch, or by sleeping. */
import { now, recently } from "../../platform/time/clock.ts";
import { clearTimeout, setTimeout } from "../../platform/time/runtime_timers.ts";
import { afterTurn, nextTurn, soon, turnIsOver } from "../../platform/time/turns.ts";
import type { ReportReader } from "./reports.ts";
import { FLOWING_MILLIS, Spinner } from "../spinner.ts";

/** The longest that a report goes unread while its thread works through a backlog. */
const NAP_MILLIS = 4;
/** The host spins only for a report that it expects within this time. */
const SOON_MILLIS = 0.02;
/** A task shorter than this ends sooner than its submitter could suspend and resume. */
const INSTANT_MILLIS = 0.004;

/** Waits for the reports of one thread. */
export class Watcher {
  /** The watchers that the next poll looks at. One poll serves them all, so that no spin hides another's report. */
  static #polled: Array<Watcher> = [];
  static #pollIsDue = false;
  static #lastPollIsDue = false;
  static readonly #spinner = new Spinner();

  readonly #reports: ReportReader;
  readonly #wake: () => void;
  readonly #rouse: () => void;
  #state: "off" | "polled" | "asleep" = "off";
  #spins = false;
  #isIdle = false;
  #batch = 1;
  #bellIsAwaited = false;
  #nap: ReturnType<typeof setTimeout> | undefined;

  /** `rouse` is called when the host is about to wait for the thread. */
  constructor(reports: ReportReader, wake: () => void, rouse: () => void) {
    this.#reports = reports;
    this.#wake = wake;
    this.#rouse = rouse;
  }

  /**
   * Calls `wake` once, later, when there are reports to read. `expected` is how many tasks the thread
   * has ahead of it: none if it is parked, and more than one if it can claim them from the window.
   */
  watch(expected: number): void {
    const took = this.#reports.took;
    this.#isIdle = expected === 0;
    this.#batch = Math.max(1, Math.floor(Math.min(expected, NAP_MILLIS / (took + 1e-6))));
    this.#spins = expected > 0 && this.#reports.tookAtBest * this.#batch < SOON_MILLIS &&
      (this.#state === "polled" || this.#isWarm());
    if (this.#spins || this.#state === "polled" || this.#reports.pending) this.#poll();
    else this.#sleep();
  }

  /** Waits on the spot for the report of a task that should end sooner than a fiber could sleep and wake. */
  awaitBriefly(): boolean {
    if (!this.#spins || this.#reports.tookAtBest > INSTANT_MILLIS || turnIsOver(this.#reports.readAt)) return false;
    this.#rouse();
    const hasCome = Watcher.#spinner.spin(this.#isPending);
    if (hasCome) this.#reports.markPolled();
    return hasCome;
  }

  /** For a thread that has just been answered, and may be about to ask again. */
  expectMore(): void {
    if (this.#state === "off" || !this.#isWarm()) return;
    this.#spins = true;
    this.#isIdle = false;
    this.#poll();
  }

  close(): void {
    this.#rise("off");
    this.#reports.close();
  }

  readonly #isPending = (): boolean => this.#reports.pending;

  /** False for a thread that has been quiet for so long that it must be asleep. */
  #isWarm(): boolean {
    return now() - this.#reports.readAt < FLOWING_MILLIS;
  }

  #rise(state: "off" | "polled"): void {
    if (this.#state === "asleep") this.#reports.want(0);
    if (this.#nap !== undefined) clearTimeout(this.#nap);
    this.#nap = undefined;
    this.#state = state;
  }

  #poll(): void {
    if (this.#state !== "polled") {
      this.#rise("polled");
      Watcher.#polled.push(this);
    }
    Watcher.#schedulePoll();
  }

  #sleep(): void {
    this.#state = "asleep";
    this.#rouse();
    // A wait cannot be withdrawn, so an earlier one that is still pending serves again.
    if (!this.#bellIsAwaited) {
      this.#bellIsAwaited = true;
      this.#reports.bell().then(this.#onBell);
    }
    this.#reports.want(this.#batch);
    // The thread may have written before it could see that the bell is wanted.
    if (this.#reports.pending) this.#poll();
    else if (this.#batch > 1) this.#nap ??= setTimeout(this.#onNapEnd, NAP_MILLIS);
  }

  readonly #onBell = (): void => {
    this.#bellIsAwaited = false;
    if (this.#state === "asleep") this.#poll();
  };

  readonly #onNapEnd = (): void => {
    this.#batch = 1;
    this.#poll();
  };

  static #schedulePoll(): void {
    if (Watcher.#pollIsDue) return;
    Watcher.#pollIsDue = true;
    if (turnIsOver(recently())) nextTurn(Watcher.#pollUnlessIdle);
    else soon(Watcher.#pollUnlessIdle);
  }

  /** A thread that has just ended a task often gets the next at once, so its watcher sleeps only after the turn. */
  static readonly #pollUnlessIdle = (): void => {
    Watcher.#pollIsDue = false;
    if (Watcher.#polled.some((watcher) => !watcher.#isIdle || watcher.#reports.pending)) return Watcher.#pollAll();
    if (!Watcher.#lastPollIsDue) afterTurn(Watcher.#pollLast);
    Watcher.#lastPollIsDue = true;
  };

  static readonly #pollLast = (): void => {
    Watcher.#lastPollIsDue = false;
    if (!Watcher.#pollIsDue) Watcher.#pollAll();
  };

  static readonly #anyIsPending = (): boolean => Watcher.#polled.some((watcher) => watcher.#reports.pending);

  static #pollAll(): void {
    const polled = Watcher.#polled;
    if (!Watcher.#anyIsPending()) { for (const watcher of polled) watcher.#rouse(); }
    const found = polled.some((watcher) => watcher.#spins) && Watcher.#spinner.spin(Watcher.#anyIsPending);
    Watcher.#polled = [];
    for (const watcher of polled) {
      if (watcher.#state !== "polled") continue;
      watcher.#state = "off";
      if (watcher.#reports.pending) watcher.#wake();
      else if (!found || !watcher.#spins) watcher.#sleep();
      else {
        watcher.#spins = false; // Another thread's report has cut its spin short, so it is polled once more.
        watcher.#poll();
      }
    }
  }
}
