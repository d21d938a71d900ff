import { Clock, Context, Data, Effect, Layer, Option, Stream } from "effect";
import { defineTasks, Executors, type TaskContext, ThreadPool } from "@spindle/executor";
import { Board } from "./board.ts";
import { tasks } from "./tasks.ts";

export class NotFound extends Data.TaggedError("NotFound")<{ key: string }> {}
export class Forgotten extends Data.TaggedError("Forgotten")<{ key: string }> {
  describe() {
    return this.key;
  }
}

const hold = (id: number, context: TaskContext) =>
  Effect.andThen(
    Effect.acquireRelease(
      Effect.sync(() => Board.of(context).enter(id)),
      () => Effect.sync(() => Board.of(context).exit(id)),
    ),
    Effect.promise(() => Board.of(context).opened(id)),
  );

export const effects = defineTasks(import.meta, {
  lookup: (key: string) => key === "a" ? Effect.succeed(1) : Effect.fail(new NotFound({ key })),
  failUnlisted: (key: string) => Effect.fail(new Forgotten({ key })),
  failUncloneable: () => Effect.fail({ retry() {} }),
  say: (text: string) => Effect.logDebug(text, { to: 1 }),
  die: () => Effect.die(new RangeError("a bug")),
  dieUncloneable: () => Effect.die({ code: 1, retry() {} }),
  /** Sleeps on the Clock, and gives the time at which it started. */
  sleep: (millis: number) => Effect.tap(Clock.currentTimeMillis, () => Effect.sleep(millis)),
  hold,
  holdStream: (id: number, context) => Stream.scoped(Stream.fromEffect(hold(id, context))),
  log: (text: string) =>
    Effect.all([Effect.logDebug("detail"), Effect.logWarning(text, { n: 1 }, () => {})]).pipe(
      Effect.annotateLogs("inner", true),
      Effect.asVoid,
    ),
  logLater: (n: number) => Effect.andThen(Effect.sleep(n % 3), Effect.log(n)),
  parentSpan: () =>
    Effect.currentSpan.pipe(
      Effect.map((span) => ({ traceId: span.traceId, parent: Option.getOrUndefined(span.parent)?.spanId })),
      Effect.withSpan("inside"),
    ),
  numbers: (id: number, context) =>
    Stream.iterate(0, (n) => n + 1).pipe(Stream.ensuring(Effect.sync(() => Board.of(context).exit(id)))),
  numbersThenFail: () => Stream.concat(Stream.range(1, 40), Stream.fail(new NotFound({ key: "end" }))),
  nestedPool: (n: number) => Effect.provide(ThreadPool.use((pool) => pool.run(tasks.double(n))), Executors.single()),
}, { classes: [NotFound] });

class Connection extends Context.Service<Connection, { readonly id: number }>()("Connection") {}

/** The board's id for building and releasing the layer. While its gate says FAIL, building fails. */
export const LAYER = 100;

export const layered = defineTasks(import.meta, {
  connectionId: () => Connection.useSync(({ id }) => id),
}, {
  layer: (threadData: Int32Array<SharedArrayBuffer>) => {
    const board = new Board(threadData);
    const open = Effect.suspend(() => {
      if (board.block(LAYER, () => true) === 2) return Effect.fail(new Error("no database"));
      board.enter(LAYER);
      return Effect.succeed({ id: board.entries(LAYER) });
    });
    const release = () => Effect.andThen(Effect.log("closing"), Effect.sync(() => board.exit(LAYER)));
    return Layer.effect(Connection, Effect.acquireRelease(open, release));
  },
});
