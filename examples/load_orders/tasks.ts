import { DatabaseSync, type StatementSync } from "node:sqlite";
import { Context, Data, Effect, Layer, Schema } from "effect";
import { defineTasks } from "@spindle/executor/task";

export class BadLine extends Data.TaggedError("BadLine")<{ readonly line: number; readonly message: string }> {}

const Order = Schema.Struct({ customer: Schema.String, item: Schema.String, cents: Schema.Int });
const decodeOrder = Schema.decodeUnknownEffect(Schema.fromJsonString(Order));

/** Opens the database. Writers take turns, each waiting up to a minute for the others. */
export function openDatabase(path: string): DatabaseSync {
  const database = new DatabaseSync(path);
  database.exec(`
    PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, line INTEGER, customer TEXT, item TEXT, cents INTEGER)`);
  return database;
}

class Insert extends Context.Service<Insert, StatementSync>()("Insert") {}

export const tasks = defineTasks(import.meta, {
  store: Effect.fnUntraced(function* ({ line, text }: { line: number; text: string }) {
    const order = yield* Effect.mapError(decodeOrder(text), ({ message }) => new BadLine({ line, message }));
    (yield* Insert).run(line, order.customer, order.item, order.cents);
  }),
}, {
  classes: [BadLine],
  // One connection per thread, closed when the thread leaves.
  layer: (path: string) =>
    Layer.effect(
      Insert,
      Effect.acquireRelease(Effect.sync(() => openDatabase(path)), (database) => Effect.sync(() => database.close()))
        .pipe(
          Effect.map((database) =>
            database.prepare("INSERT INTO orders (line, customer, item, cents) VALUES (?, ?, ?, ?)")
          ),
        ),
    ),
});
