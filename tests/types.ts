// What must compile, and what must not. `deno check` is the test.
import { Context, Data, Effect, type Exit, Layer, Stream } from "effect";
import {
  type ActorLost,
  type AllTasksFailed,
  type Callback,
  callback,
  defineActor,
  defineTasks,
  type InTask,
  type PoolError,
  share,
  sharedArray,
  subtask,
  type TaskScheduler,
  type ThreadPool,
} from "@spindle/executor";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function typeOf<Actual>(
  value: Actual,
): { is<Expected>(...same: Same<Actual, Expected> extends true ? [] : [never]): void };
declare const pool: ThreadPool, scheduler: TaskScheduler;

class Missing extends Data.TaggedError("Missing") {}
class Database extends Context.Service<Database, { size: number }>()("Database") {}
class Cache extends Context.Service<Cache, { size: number }>()("Cache") {}

const tasks = defineTasks(import.meta, {
  length: (text: string) => text.length,
  later: () => Promise.resolve("done"),
  find: (id: number) => id > 0 ? Effect.succeed(true) : Effect.fail(new Missing()),
  scoped: () => Effect.as(Effect.scope, 1),
  *count(to: number) {
    yield to;
  },
  lines: () => Stream.concat(Stream.make("a" as string), Stream.fail(new Missing())),
});

typeOf(pool.run(tasks.length("a"))).is<Effect.Effect<number, PoolError>>();
typeOf(pool.run(tasks.later())).is<Effect.Effect<string, PoolError>>();
typeOf(pool.stream(tasks.count(1))).is<Stream.Stream<number, PoolError>>();
typeOf(pool.stream(tasks.lines())).is<Stream.Stream<string, Missing | PoolError>>();
typeOf(pool.map([1], tasks.find)).is<Stream.Stream<boolean, Missing | PoolError>>();
typeOf(pool.invokeAny([tasks.find(1)])).is<Effect.Effect<boolean, AllTasksFailed<Missing>>>();
typeOf(pool.invokeAll([tasks.length(""), tasks.find(1)]))
  .is<Effect.Effect<[Exit.Exit<number, PoolError>, Exit.Exit<boolean, Missing | PoolError>]>>();
typeOf(Effect.catchTag(pool.run(tasks.find(1)), "Missing", () => Effect.succeed(false))).is<
  Effect.Effect<boolean, PoolError>
>();
scheduler.scheduleCron((due) => tasks.length(due.toISOString()), { cron: "@daily" });

// @ts-expect-error: a wrong input
tasks.length(1);
// @ts-expect-error: a missing input
tasks.length();
// @ts-expect-error: a stream task passed to run
pool.run(tasks.count(1));
// @ts-expect-error: a plain task passed to stream
pool.stream(tasks.length(""));
// @ts-expect-error: an error that the handler does not have
Effect.catchTag(pool.run(tasks.length("")), "Missing", () => Effect.void);

const needsDatabase = { size: () => Database.useSync(({ size }) => size) };
defineTasks(import.meta, needsDatabase, { layer: Layer.succeed(Database, { size: 1 }) });
// @ts-expect-error: a missing layer
defineTasks(import.meta, needsDatabase);
// @ts-expect-error: a layer without the service
defineTasks(import.meta, needsDatabase, { layer: Layer.succeed(Cache, { size: 1 }) });

const splitting = defineTasks(import.meta, {
  async fib(n: number, { subtask }): Promise<number> {
    return n < 2 ? n : await subtask(splitting.fib(n - 1)) + await subtask(splitting.fib(n - 2));
  },
  find: (id: number) => subtask(tasks.find(id)),
});
typeOf(pool.run(splitting.fib(1))).is<Effect.Effect<number, PoolError>>();
typeOf(pool.run(splitting.find(1))).is<Effect.Effect<boolean, Missing | PoolError>>();
typeOf(subtask(tasks.find(1))).is<Effect.Effect<boolean, Missing | PoolError, InTask>>();
// @ts-expect-error: a subtask outside a handler
Effect.runPromise(subtask(tasks.find(1)));
// @ts-expect-error: a stream task as a subtask
subtask(tasks.count(1));
pool.map(["a"], tasks.length, { affinity: (text) => text });
// @ts-expect-error: one value for all of a map's inputs
pool.map(["a"], tasks.length, { affinity: "a" });

class Account {
  #cents = 0;
  get cents(): number {
    return this.#cents;
  }
}
interface Tree {
  children: Array<Tree>;
}
const { value } = share({
  tree: {} as Tree,
  map: new Map([["a", { n: 1 }]]),
  set: new Set([1]),
  pair: [1, [2]] as [number, Array<number>],
  account: new Account(),
});
typeOf(value.account).is<Account>();
typeOf(value.map.get("a")!.n + value.pair[1][0]).is<number>();
// @ts-expect-error: a share is read-only
value.tree.children[0].children.sort();
// @ts-expect-error: so are its maps
value.map.clear();
// @ts-expect-error: and what they hold
value.map.get("a")!.n++;
// @ts-expect-error: its sets
value.set.add(2);
// @ts-expect-error: and its tuples
value.pair[1].push(3);

const Counter = defineActor(import.meta, "Counter", (_key: string) =>
  Promise.resolve({
    total: 0,
    add: (n: number) => n,
    *upTo(n: number) {
      yield n;
    },
    addBoth: (a: number, b: number) => a + b,
  }));
const Opened = defineActor(
  import.meta,
  "Opened",
  (id: number) => id > 0 ? Effect.succeed({ get: () => id }) : Effect.fail(new Missing()),
);
typeOf(pool.run(Counter("a").add(1))).is<Effect.Effect<number, ActorLost | PoolError>>();
typeOf(pool.stream(Counter("a").upTo(1))).is<Stream.Stream<number, ActorLost | PoolError>>();
typeOf(pool.run(Opened(1).get())).is<Effect.Effect<number, Missing | ActorLost | PoolError>>();
// @ts-expect-error: a wrong key
Counter(1);
// @ts-expect-error: a field
Counter("a").total;
// @ts-expect-error: a method with two inputs
Counter("a").addBoth(1, 2);
// @ts-expect-error: a missing layer
defineActor(import.meta, "Needy", () => needsDatabase);
defineActor(import.meta, "Served", () => needsDatabase, { layer: Layer.succeed(Database, { size: 1 }), idle: 5 });

typeOf(callback((n: number) => Effect.succeed(String(n)))).is<Callback<[n: number], string>>();
typeOf(sharedArray(Float64Array, 1)).is<Float64Array>();
typeOf(pool.reduceRange(1, (from) => tasks.find(from), (count, isThere) => count + Number(isThere), 0))
  .is<Effect.Effect<number, Missing | PoolError>>();
