// Actors whose calls call back, and loops, for both soaks.
import { assert, assertEquals } from "@std/assert";
import { Effect, Exit } from "effect";
import { callback, type ThreadPool } from "@spindle/executor";
import type { Random } from "../support/random.ts";
import { Counters, ranges } from "./resident_tasks.ts";

const KEYS = 12;
const MAY_FAIL = ["ActorLost", "TaskRejected", "TaskTimedOut", "TaskCancelled", "ThreadCrashed", "StartFailed"];

/** `isFresh` says that the state may be new from here on. */
type Call = { value?: { instance: number; count: number }; isFresh?: boolean };

export class Residents {
  /** How many tasks this has submitted. */
  tasks = 0;
  lost = 0;
  #hasKeptState = false;
  readonly #calls = Array.from({ length: KEYS }, (): Array<Call> => []);
  readonly #faults: Array<string> = [];
  readonly random;

  constructor(random: Random) {
    this.random = random;
  }

  /** Each round has actors until one has kept its state, which a short soak cannot leave to chance. */
  isDue(chance: number) {
    return !this.#hasKeptState || this.random.chance(chance);
  }

  run(pool: ThreadPool) {
    const calls = Array.from({ length: this.random.below(12) }, () => Effect.suspend(() => this.#call(pool)));
    return Effect.all([...calls, Effect.suspend(() => this.#loop(pool))], { concurrency: "unbounded" });
  }

  check() {
    assertEquals(this.#faults, []);
    for (const calls of this.#calls) {
      let before: Call["value"];
      for (const { value, isFresh } of calls) {
        if (isFresh) before = undefined;
        if (value && before) assert(value.instance === before.instance && value.count > before.count, "state was lost");
        before = value ?? before;
      }
    }
    assert(this.#hasKeptState, "no actor has kept its state");
  }

  #call(pool: ThreadPool) {
    const { random } = this, key = random.below(KEYS), closes = random.chance(0.03), call: Call = { isFresh: closes };
    let steps = 0, hasSettled = false;
    const tell = callback((step: number) => {
      if (hasSettled || step !== steps++) this.#faults.push(`step ${step} came out of turn, or after its task`);
      return random.chance(0.5) ? step : Promise.resolve(step);
    });
    const signal = random.chance(0.02) ? AbortSignal.timeout(random.below(3)) : undefined;
    this.#calls[key].push(call);
    this.tasks++;
    const task = closes ? Counters.close(key) : Counters(key).add(tell);
    return Effect.map(Effect.exit(pool.run(task, { signal })), (exit) => {
      hasSettled = true;
      if (Exit.isSuccess(exit)) {
        assert(closes || steps === 2);
        call.value = exit.value;
        this.#hasKeptState ||= !closes && exit.value.count > 1;
      } else if (this.#tagOf(exit) === "ActorLost") call.isFresh = ++this.lost > 0;
    });
  }

  #loop(pool: ThreadPool) {
    const length = this.random.below(40), toTask = (from, to) => (this.tasks++, ranges.size([from, to]));
    return Effect.map(
      Effect.exit(pool.reduceRange(length, toTask, (a, b) => a + b, 0)),
      (exit) => Exit.isSuccess(exit) ? assertEquals(exit.value, length) : this.#tagOf(exit),
    );
  }

  #tagOf({ cause }) {
    const { error } = cause.reasons[0];
    assert(MAY_FAIL.includes(error?._tag), String(cause));
    return error._tag;
  }
}
