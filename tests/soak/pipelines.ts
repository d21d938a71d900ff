// Streams that feed their own pool through a keyed `map`, for both soaks.
import { assert, assertEquals } from "@std/assert";
import { Effect, type Exit, Stream } from "effect";
import type { Task, ThreadPool } from "@spindle/executor";
import type { Random } from "../support/random.ts";
import { feeding, type Spell } from "./feeding.ts";

/** One input's task, and the check of its end. Absent once the soak has had all of its tasks. */
type Next = () => { id: number; task: Task; check(exit: Exit.Exit<unknown, unknown>): void } | undefined;

export class Pipelines {
  spell: Spell = 0;
  streams = 0;
  whole = 0;
  #spells = 0;
  /** The ids of the tasks with one key of one `map`, in the order of their inputs. */
  readonly #chains: Array<Array<number>> = [];
  readonly random;

  constructor(random: Random) {
    this.random = random;
  }

  /** A short soak has few streams, which could all be rejected. So each round has one until one has been whole. */
  isDue(chance: number) {
    return this.whole === 0 || this.random.chance(chance);
  }

  setConcurrency(pool: ThreadPool, concurrency: number) {
    return Effect.suspend(() => {
      const mine = ++this.#spells;
      this.spell = undefined;
      const note = () => concurrency === 1 && mine === this.#spells && (this.spell = mine);
      return Effect.map(pool.reconfigure({ concurrency }), note);
    });
  }

  /**
   * Whether a task failed for running in the middle of a stream. That is a fault, unless `concurrency` was raised
   * while the task was queued.
   */
  isIntruder(error: unknown) {
    const spell = /middle of a stream, in spell (\d+)/.exec(String(error))?.[1];
    assert(spell === undefined || Number(spell) !== this.spell, String(error));
    return spell !== undefined;
  }

  run(pool: ThreadPool, next: Next) {
    return Effect.suspend(() => {
      const { random } = this, count = random.below(300), keys = 1 + random.below(8);
      const chains = Array.from({ length: keys }, (): Array<number> => []), timeout = 1 + random.below(50);
      const limit = random.chance(0.1) ? { timeout: random.below(20) } : {};
      let expected = 0;
      this.streams++;
      this.#chains.push(...chains);
      const inputs = pool.stream(feeding.rows({ count, spell: this.spell }), limit).pipe(
        Stream.map((row) => (assertEquals(row, expected++), { key: row % keys, ...next() })),
        Stream.takeWhile(({ task }) => task !== undefined),
      );
      const exits = pool.mapExit(inputs, ({ key, id, task }) => (chains[key].push(id!), task!), {
        key: ({ key }) => key,
        timeout,
      });
      return Stream.runForEach(exits, ([{ check }, exit]) => Effect.sync(() => check!(exit))).pipe(
        Effect.map(() => expected === count && this.whole++),
        Effect.catch((error) => {
          const mayFail = this.isIntruder(error) ||
            ["TaskRejected", "TaskTimedOut", "ThreadCrashed", "StartFailed"].includes(error._tag);
          return Effect.sync(() => assert(mayFail && !error.message.includes("held by streams"), String(error)));
        }),
      );
    });
  }

  /** `placeOf` says how many tasks had begun before one, if it ever did. */
  check(placeOf: (id: number) => number | undefined) {
    for (const chain of this.#chains) {
      const places = chain.flatMap((id) => placeOf(id) ?? []);
      assertEquals(places, places.toSorted((a, b) => a - b), "tasks with one key began out of turn");
    }
    assert(this.whole > 0, "no stream was read to its end");
  }
}
