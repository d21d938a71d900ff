import process from "node:process";
import { Context, Data, Effect, Layer, Stream } from "effect";
import { defineActor, defineTasks, type TaskContext } from "@spindle/executor/task";
import { Board } from "./board.ts";

/** The board's counters for opening and closing. */
export const OPENED = 100, CLOSED = 101, SLOW_CLOSE = 102;

class Account {
  #total = 0;
  #isInCall = false;
  key;
  board;
  constructor(key: string | number, board: Board) {
    this.key = key;
    this.board = board;
    board.enter(OPENED);
  }
  add(n = 1) {
    return this.#total += n;
  }
  where(_: void, { threadName }: TaskContext) {
    return threadName;
  }
  /** Fails if another call overlaps it. */
  async addSlowly(pause: () => Promise<unknown>) {
    if (this.#isInCall) throw new Error("overlap");
    this.#isInCall = true;
    await pause().finally(() => this.#isInCall = false);
    return ++this.#total;
  }
  /** Ignores its interruption. */
  block(id: number) {
    this.board.enter(id);
    this.board.block(id);
  }
  viaSubtask(id: number, { subtask }: TaskContext) {
    return subtask(misuse.awaitGate(id));
  }
  *count(to: number) {
    while (to-- > 0) yield ++this.#total;
  }
  crash() {
    process.exit(1);
  }
  [Symbol.dispose]() {
    this.board.exit(CLOSED);
    if (this.key === "slow to close") this.block(SLOW_CLOSE);
    if (this.key === "sticky") throw new Error("stuck");
  }
}

const open = (key: string | number, context: TaskContext) => new Account(key, Board.of(context));
let attempts = 0;

export const Accounts = defineActor(import.meta, "Accounts", open);
export const Reopening = defineActor(import.meta, "Reopening", open, { onLost: "reopen" });
export const Idling = defineActor(import.meta, "Idling", open, { idle: "40 millis" });
export const Saving = defineActor(import.meta, "Saving", (_: string, context) => ({
  ping: () => "pong",
  [Symbol.asyncDispose]: () => (Board.of(context).enter(SLOW_CLOSE), Board.of(context).opened(SLOW_CLOSE)),
}), { idle: "40 millis" });
export const Flaky = defineActor(import.meta, "Flaky", async (key: string, context) => {
  await Promise.resolve();
  if (attempts++ % 2 === 0) throw new Error("not yet");
  return open(key, context);
});

export class NoSuchTenant extends Data.TaggedError("NoSuchTenant") {}
class Prefix extends Context.Service<Prefix, string>()("Prefix") {}

export const Scoped = defineActor(import.meta, "Scoped", (key: string, context) =>
  Effect.gen(function* () {
    yield* Effect.addFinalizer(() => Effect.sync(() => Board.of(context).exit(CLOSED)));
    if (key === "") return yield* new NoSuchTenant();
    const name = `${yield* Prefix}${key}`;
    return { name: () => Prefix.useSync((prefix) => name + prefix), letters: () => Stream.fromIterable(name) };
  }), { layer: Layer.succeed(Prefix, "-"), classes: [NoSuchTenant] });

export const misuse = defineTasks(import.meta, {
  asSubtask: (_, { subtask }) => subtask(Accounts("a").add(1)),
  /** Ignores its interruption. */
  awaitGate: (id: number, context) => (Board.of(context).enter(id), Board.of(context).opened(id)),
});
