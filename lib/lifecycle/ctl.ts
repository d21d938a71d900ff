import * as Effect from "effect/Effect";
import * as Ref from "effect/Ref";

/**
 * Where a pool or a scheduler is in its life. States only move forward.
 *
 * | From              | To         | When                                                           |
 * | ----------------- | ---------- | -------------------------------------------------------------- |
 * | RUNNING           | SHUTDOWN   | `shutdown`: nothing new is accepted; what was accepted runs    |
 * | RUNNING, SHUTDOWN | STOP       | `shutdownNow`: the queue is handed back; tasks are interrupted |
 * | SHUTDOWN          | TIDYING    | the queue is empty and no thread is left                       |
 * | STOP              | TIDYING    | no thread is left                                              |
 * | TIDYING           | TERMINATED | the `terminated` hook has finished                             |
 */
export type RunState = "RUNNING" | "SHUTDOWN" | "STOP" | "TIDYING" | "TERMINATED";

/** The states, in order. */
export const RUN_STATES: ReadonlyArray<RunState> = ["RUNNING", "SHUTDOWN", "STOP", "TIDYING", "TERMINATED"];

/** The run state and the count of threads, which change together or not at all. */
export interface CtlValue {
  readonly state: RunState;
  readonly workers: number;
}

/** Something that changes the run state. */
export type StateEvent = "shutdown" | "stop" | "tidy" | "terminate";

/** Something that changes the ctl. */
export type CtlEvent = StateEvent | "addWorker" | "removeWorker";

/** The whole state machine. Undefined means that there is no such edge. */
export function transition({ state, workers }: CtlValue, event: CtlEvent): CtlValue | undefined {
  const isAtWork = state === "RUNNING" || state === "SHUTDOWN";
  switch (event) {
    case "shutdown":
      return state === "RUNNING" ? { state: "SHUTDOWN", workers } : undefined;
    case "stop":
      return isAtWork ? { state: "STOP", workers } : undefined;
    case "tidy":
      return (state === "SHUTDOWN" || state === "STOP") && workers === 0 ? { state: "TIDYING", workers } : undefined;
    case "terminate":
      return state === "TIDYING" ? { state: "TERMINATED", workers } : undefined;
    case "addWorker":
      return isAtWork ? { state, workers: workers + 1 } : undefined;
    case "removeWorker":
      return workers > 0 ? { state, workers: workers - 1 } : undefined;
  }
}

/** The `Ref` that holds a {@linkcode CtlValue}. Writes are rare; submitting and finishing a task only read. */
export class Ctl {
  readonly #ref = Ref.makeUnsafe<CtlValue>({ state: "RUNNING", workers: 0 });

  get state(): RunState {
    return Ref.getUnsafe(this.#ref).state;
  }

  get workers(): number {
    return Ref.getUnsafe(this.#ref).workers;
  }

  /** False if the state machine refuses the event. It is synchronous, since timers and wake-ups decide too. */
  apply(event: CtlEvent): boolean {
    return Effect.runSync(Ref.modify(this.#ref, (value) => {
      const next = transition(value, event);
      return [next !== undefined, next ?? value];
    }));
  }
}
