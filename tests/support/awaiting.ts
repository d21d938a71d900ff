// Tasks that await, for threads that hold several. Those that take an id mark the test's board.
import { defineTasks, type TaskContext } from "@spindle/executor/task";
import { Board } from "./board.ts";

let held = 0;
const lastByValue = new Map<unknown, number>();

type Noted = { value: unknown; n: number };

/** Gives the thread, the number that it last saw for the value, and the task's place among all the pool's starts. */
function note({ value, n }: Noted, context: TaskContext) {
  const last = lastByValue.get(value), start = Board.of(context).order();
  lastByValue.set(value, n);
  return { value, n, last, start, thread: context.threadName };
}

export const awaiting = defineTasks(import.meta, {
  /** Awaits its gate or its interruption. */
  async gated(id: number, context) {
    const board = Board.of(context), { signal, threadName } = context, heldAtStart = ++held;
    board.enter(id);
    if (!signal.aborted) await new Promise((resolve) => (board.opened(id).then(resolve), signal.onabort = resolve));
    held--;
    board.exit(id);
    return { threadName, heldAtStart, wasInterrupted: signal.aborted || context.interrupted() };
  },
  /** Awaits gate `id`, marks `id + 1`, and computes until that gate opens. */
  async thenCompute(id: number, context) {
    const board = Board.of(context);
    board.enter(id);
    await board.opened(id);
    board.enter(id + 1);
    board.block(id + 1);
    return context.threadName;
  },
  async large({ id, bytes }: { id: number; bytes: Uint8Array }, context) {
    Board.of(context).enter(id);
    await Board.of(context).opened(id);
    return bytes;
  },
  note(input: Noted & { pause?: boolean; ballast?: unknown }, context) {
    const result = note(input, context);
    return input.pause ? new Promise<typeof result>((resolve) => setTimeout(resolve, input.n % 3, result)) : result;
  },
  /** The same, with a result of `size` bytes, once its gate has opened if it has one. */
  noteOfSize(input: Noted & { size: number; gate?: number }, context) {
    const result = note(input, context), { gate } = input;
    if (gate !== undefined) Board.of(context).enter(gate), Board.of(context).block(gate);
    return [result, new Uint8Array(input.size)] as const;
  },
  async *aroundGate(id: number, context) {
    yield 0;
    Board.of(context).enter(id);
    await Board.of(context).opened(id);
    yield* [1, 2];
  },
});
