// Tasks with subtasks, which load no Effect. Those that take an id mark the test's board.
import { defineTasks, share, type Shared, type Task, type TaskContext, transfer } from "@spindle/executor/task";
import { awaiting } from "./awaiting.ts";
import { Board } from "./board.ts";
import { Point, QuotaError, tasks } from "./tasks.ts";
import { trouble } from "./trouble.ts";

/** A task of any of the tests' modules, by name. */
export type Child = readonly [module: string, name: string, input?: unknown];

const KNOWN: Record<string, object> = { tasks, awaiting, trouble };

async function make([module, name, input]: Child): Promise<Task> {
  const exports = KNOWN[module] ? [KNOWN[module]] : Object.values<object>(await import(`./${module}.ts`));
  return Reflect.get(exports.find((set) => name in set)!, name)(input);
}

/** Blocks until another thread has taken the thread's only subtask, and has then run one more. */
async function forceSteal<A>(task: Task<A>, id: number, context: TaskContext): Promise<A> {
  const both = [context.subtask(task), context.subtask(splitting.open(id))] as const;
  both[1].catch(() => {});
  Board.of(context).block(id, context.interrupted);
  return await both[0];
}

let leftBehind: TaskContext["subtask"];

export const splitting = defineTasks(import.meta, {
  async fib(n: number, { subtask }): Promise<number> {
    if (n < 2) return n;
    const [a, b] = await Promise.all([subtask(splitting.fib(n - 1)), subtask(splitting.fib(n - 2))]);
    return a + b;
  },
  async chain(depth: number, { subtask }): Promise<number> {
    return depth === 0 ? 0 : 1 + await subtask(splitting.chain(depth - 1));
  },
  async endless(width: number, { subtask }): Promise<void> {
    await Promise.allSettled(Array.from({ length: width }, () => subtask(splitting.endless(width))));
  },
  /** Halves its bytes, which are too many for the deque, down to a sum. */
  async sum(bytes: Uint8Array, { subtask }): Promise<number> {
    if (bytes.length < 5000) return bytes.reduce((a, b) => a + b, 0);
    const halves = [bytes.subarray(0, bytes.length >> 1), bytes.subarray(bytes.length >> 1)];
    const [a, b] = await Promise.all(halves.map((half) => subtask(splitting.sum(half))));
    return a + b;
  },
  /** Every other input is too large for the deque. */
  mixedSizes: (count: number, { subtask }): Promise<Array<number>> =>
    Promise.all(Array.from({ length: count }, (_, n) => subtask(splitting.first([n, new Uint8Array(n % 2 * 1e6)])))),
  first: ([n]: [number, unknown]) => n,
  async largeChain({ depth, bytes }: { depth: number; bytes: Uint8Array }, { subtask }): Promise<number> {
    return depth === 0 ? 0 : 1 + await subtask(splitting.largeChain({ depth: depth - 1, bytes }));
  },
  /** Its inputs pass through the host. The deepest marks the board and awaits its interruption. */
  async movedChain({ depth }: { depth: number }, context): Promise<unknown> {
    const buffer = new ArrayBuffer(8);
    if (depth === 0) return await context.subtask(awaiting.gated(0));
    return await context.subtask(splitting.movedChain(transfer({ depth: depth - 1, buffer }, [buffer])));
  },
  /** Leaves the second of two derived promises unawaited while it waits for the first. */
  async inTurn(_: void, { subtask }) {
    const [a, b] = [0, 1].map((id) => subtask(awaiting.gated(id)).then(() => id));
    return await a + await b;
  },
  /** Ends when `count` of them have begun. */
  async meet({ id, count }: { id: number; count: number }, context) {
    const board = Board.of(context);
    board.enter(id);
    if (board.entries(id) === count) board.open(id);
    await board.opened(id);
  },
  open: (id: number, context) => Board.of(context).open(id),

  all: async (children: Array<Child>, { subtask }) =>
    await Promise.all((await Promise.all(children.map(make))).map(subtask)),
  race: async (children: Array<Child>, { subtask }) =>
    await Promise.race((await Promise.all(children.map(make))).map(subtask)),
  /** Starts its children, and returns once it has computed until its gate opens. */
  async computeMeanwhile({ id, children }: { id: number; children: Array<Child> }, context) {
    const promises = (await Promise.all(children.map(make))).map(context.subtask);
    Board.of(context).enter(id);
    Board.of(context).block(id);
    return [context.threadName, ...await Promise.all(promises)];
  },
  /** Returns when its gate opens, without waiting for its children. */
  async desert({ id, children }: { id: number; children: Array<Child> }, context) {
    for (const task of await Promise.all(children.map(make))) context.subtask(task).then(() => {});
    await Board.of(context).opened(id);
    return id;
  },
  /** Runs one subtask, here or with `stolen` in another thread, and says how that ended. */
  async one({ child, stolen }: { child: Child; stolen?: number }, context) {
    const task = await make(child);
    try {
      return { value: await (stolen === undefined ? context.subtask(task) : forceSteal(task, stolen, context)) };
    } catch (error) {
      return { error, type: (error as object)?.constructor?.name };
    }
  },
  async copies(_: void, { subtask }) {
    const input = { list: [1] }, promise = subtask(tasks.echo(input));
    input.list.push(2);
    return [await promise, input];
  },
  refusedInput: (_: void, { subtask }) => subtask(tasks.echo({ format() {} })),
  noTask: (_: void, { subtask }) => subtask((() => 1) as never),
  async moves(stolen: number, context) {
    const bytes = new Uint8Array([1]);
    const result = await forceSteal(tasks.incrementInPlace(transfer(bytes, [bytes.buffer])), stolen, context);
    return [bytes.length, result.bytes[0]];
  },
  /** Has another thread write to its own buffer and the host's, and read its own share and the host's. */
  async shares(
    { id, view, words }: { id: number; view: Int32Array; words: Shared<Array<Point>> },
    context,
  ): Promise<unknown> {
    using own = share("own");
    const mine = new Int32Array(new SharedArrayBuffer(4)),
      task = splitting.useShares({ views: [view, mine], shares: [words, own] });
    return [await forceSteal(task, id, context), await context.subtask(task), mine[0]];
  },
  useShares({ views, shares }: { views: Array<Int32Array>; shares: Array<Shared<unknown>> }) {
    for (const view of views) view[0]++;
    return shares.map(({ value }) => value);
  },
  /** Awaits the second before the first, which fails, or never awaits that. */
  async joinLate(awaitsFailure: boolean, { subtask }) {
    const second = subtask(tasks.double(1)), first = subtask(tasks.throwValue("first"));
    await second;
    return awaitsFailure ? await first.catch(String) : "never";
  },
  leaveContext: (_: void, { subtask }) => void (leftBehind = subtask),
  useLeftContext: () => leftBehind(tasks.double(1)),
  async *squares(count: number, { subtask }): AsyncGenerator<number> {
    for (let n = 0; n < count; n++) yield await subtask(splitting.chain(n));
  },
}, { classes: [Point, QuotaError] });
