// Effect handlers with subtasks.
import { Context, Data, Effect, Layer, Option } from "effect";
import type { PoolError } from "@spindle/executor";
import { type InTask, subtask } from "@spindle/executor/subtask";
import { defineTasks } from "@spindle/executor/task";
import { awaiting } from "./awaiting.ts";
import { Board } from "./board.ts";
import { combining } from "./combining.ts";
import { tasks } from "./tasks.ts";

export class Odd extends Data.TaggedError("Odd")<{ n: number }> {}
class Factor extends Context.Service<Factor, number>()("Factor") {}

export const layered = defineTasks(import.meta, {
  scale: (n: number) => Effect.map(Factor, (factor) => Option.some(n * factor)),
}, { layer: Layer.succeed(Factor, 10) });

export const neverReady = defineTasks(import.meta, { unreachable: () => 1 }, {
  layer: Layer.effectDiscard(Effect.never),
});

export const forking = defineTasks(import.meta, {
  fib(n: number): Effect.Effect<number, PoolError, InTask> {
    if (n < 2) return Effect.succeed(n);
    const halves = Effect.all([subtask(forking.fib(n - 1)), subtask(forking.fib(n - 2))], { concurrency: 2 });
    return Effect.map(halves, ([a, b]) => a + b);
  },
  poll: (): Effect.Effect<boolean, PoolError, InTask> =>
    Effect.repeat(subtask(combining.isFlagged()), { until: Boolean }),
  pollers: (): Effect.Effect<unknown, PoolError, InTask> =>
    Effect.forEach([combining.flag(), forking.poll(), forking.poll()], subtask, { concurrency: 3 }),
  endless: (): Effect.Effect<never, PoolError, InTask> => Effect.suspend(() => subtask(forking.endless())),
  half: (n: number) => n % 2 === 0 ? Effect.succeed(n / 2) : Effect.fail(new Odd({ n })),
  die: () => Effect.die(new RangeError("broken")),
  recover: (n: number): Effect.Effect<number, PoolError, InTask> =>
    Effect.catchTag(subtask(forking.half(n)), "Odd", (error) => Effect.succeed(error instanceof Odd ? -error.n : 0)),
  passOn: (n: number): Effect.Effect<number, Odd | PoolError, InTask> => subtask(forking.half(n)),
  passOnDefect: (): Effect.Effect<never, PoolError, InTask> => subtask(forking.die()),
  passOnThrow: () => subtask(tasks.throwValue("thrown")),
  /** Gives up on its subtask once that has begun, and waits for it to have ended. */
  giveUp: (id: number, context) =>
    Effect.andThen(
      Effect.raceFirst(subtask(awaiting.gated(id)), Effect.promise(() => Board.of(context).entered(id))),
      Effect.promise(() => Board.of(context).exited(id)),
    ),
  /** Asks for a subtask once it has been interrupted, and marks `id + 1` if it can recover from that. */
  tooLate: (id: number, context) =>
    Effect.suspend(() => {
      Board.of(context).enter(id);
      Board.of(context).block(id, context.interrupted);
      return Effect.catch(subtask(tasks.double(1)), () => Effect.sync(() => Board.of(context).enter(id + 1)));
    }),
  report: () =>
    Effect.andThen(Effect.logDebug("from a subtask"), Effect.map(Effect.currentParentSpan, (it) => it.traceId)),
}, { classes: [Odd] });
