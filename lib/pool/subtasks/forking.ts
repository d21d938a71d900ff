import type { Alarms } from "../../platform/time/alarms.ts";
import { realTimer } from "../../platform/time/timers.ts";

const LOOK_AGAIN_MILLIS = 1;

/** What one thread has said of its subtasks, and when the host looks at them again. */
export class Forking {
  readonly #alarms: Pick<Alarms<"lookAgain">, "set" | "has">;
  #isHungry = false;
  #hasJustForked = false;

  constructor(alarms: Pick<Alarms<"lookAgain">, "set" | "has">) {
    this.#alarms = alarms;
  }

  /** True if its runs wait for subtasks, and it has said that it has none to run. */
  get isHungry(): boolean {
    return this.#isHungry;
  }

  get looksAgainSoon(): boolean {
    return this.#alarms.has("lookAgain");
  }

  markHungry(): void {
    this.#isHungry = true;
  }

  /** For a thread that is sent a task or an answer. */
  markFed(): void {
    this.#isHungry = false;
  }

  markJustForked(): void {
    this.#hasJustForked = true;
  }

  /** True, once, after a `Forked` report. */
  takeHasJustForked(): boolean {
    const hasJustForked = this.#hasJustForked;
    this.#hasJustForked = false;
    return hasJustForked;
  }

  /** Has the worker's fiber make a decision in a moment, which ends by looking for subtasks. */
  lookAgainSoon(): void {
    this.#alarms.set("lookAgain", (ring) => realTimer(LOOK_AGAIN_MILLIS, ring, false));
  }
}
