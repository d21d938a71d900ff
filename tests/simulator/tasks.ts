// The handlers. Each does what its entry in the ledger says.
import { codec, defineActor, defineTasks, type TaskContext } from "@spindle/executor/task";
import type { Entry, Ledger } from "./ledger.ts";
import { world } from "./world.ts";

/** Set for each seed. `isUsersCode` is called wherever the pool must not be in a decision. */
export const current = { ledger: undefined as unknown as Ledger, mayBlock: false, isUsersCode(_: string) {} };

/** A result that only a user's codec can rebuild. */
class Boxed {
  constructor(readonly id: number) {}
}

export type Input = { id: number; extra?: unknown; ask?: (id: number, turn: number) => Promise<number> };

const sleep = (millis: number) => new Promise<void>((resolve) => world.after(millis, resolve));
const never = () => new Promise<void>(() => {});

function behave(entry: Entry, context: TaskContext): void | Promise<unknown> {
  const { behaviour, size } = entry, thread = current.ledger.threads.get(context.threadName);
  world.time += world.random.next() * 0.02;
  if (behaviour === "throws") throw new Error("thrown");
  if (behaviour === "awaits") return sleep(size);
  if (behaviour === "forks") return fork(entry, context);
  if (behaviour === "listens") {
    const { signal } = context;
    return new Promise((resolve) => signal.aborted ? resolve(0) : signal.onabort = resolve).then(() => sleep(size));
  }
  // The rest would harm the host.
  if (thread === undefined) return;
  if (behaviour === "computes") return thread.actor.compute(size);
  if (behaviour === "spins") return thread.actor.compute(Infinity);
  if (behaviour === "neverSettles") return never();
  // Nobody could tell an endless loop that was left behind from one in a task that is running.
  const blockMillis = () => current.ledger.runningIn(context.threadName).length > 0 ? Math.min(size, 250) : size;
  if (behaviour === "leavesBlock") world.after(1, () => thread.actor.compute(blockMillis()));
  if (behaviour === "crashes") return thread.actor.post(() => thread.crash()), never();
}

function fork(parent: Entry, { subtask }: TaskContext) {
  const { random } = world, { ledger } = current;
  const children = Array.from({ length: 1 + random.below(4) }, () => {
    const behaviour = random.pick(["returns", "awaits", "computes", "computes", "computes", "forks"] as const);
    const entry = behaviour === "forks" && parent.size > 0 ? ledger.add("forks", parent.size - 1, parent) : ledger.add(
      random.chance(0.02) ? "throws" : behaviour === "forks" ? "returns" : behaviour,
      random.next() * 3,
      parent,
    );
    const child = subtask(tasks.act({ id: entry.id, extra: random.chance(0.01) ? LARGE : undefined }));
    const checked = child.then((id) => world.check(id === entry.id, `subtask ${entry.id} has the wrong value ${id}`));
    checked.catch(() => {});
    return checked;
  });
  // Some parents end with children still going.
  return random.chance(0.1) ? children[0] : Promise.all(children);
}

/** Calls the host twice, and awaits only the second call. A third comes later, perhaps after the task has ended. */
function callHost({ id, ask }: Input) {
  const { entries } = current.ledger;
  ask!(id, 0);
  entries[id].mustHaveAsked = true;
  world.after(world.random.next() * 5, () => ask!(id, 2));
  ask!(id, 1).then((answer) => world.check(answer === id, `task ${id} has the wrong answer ${answer}`), () => {});
}

function act(input: Input, context: TaskContext): number | Promise<number> {
  const { id } = input,
    entry = current.ledger.entries[id],
    end = () => (world.note(`task ${id} ends`), entry.hasEnded = true, id);
  current.ledger.begin(entry, context.threadName);
  if (input.ask) callHost(input);
  try {
    return behave(entry, context)?.then(end, (error) => (end(), Promise.reject(error))) ?? end();
  } catch (error) {
    end();
    throw error;
  }
}

/** Too long for shared memory. */
export const LARGE = new Uint8Array(260_000);

export const tasks = defineTasks(import.meta, {
  act,
  anywhere: () => 0,
  async *rows({ id }: Input, { threadName }) {
    const entry = current.ledger.entries[id], isSlow = world.random.chance(0.2);
    current.ledger.begin(entry, threadName);
    try {
      for (let row = 0; row < entry.size; row++) yield isSlow ? sleep(1).then(() => row) : row;
    } finally {
      entry.hasEnded = true;
    }
  },
});

export const boxing = defineTasks(import.meta, {
  box: async (input: Input, context) => new Boxed(await act(input, context)),
}, { codecs: [codec(Boxed, ({ id }) => id, (id) => (current.isUsersCode("a codec"), id as never))] });

/** A task of a module that has just been evaluated again, which has the pool replace its threads. */
export const reloaded = () => defineTasks({ url: "spindle:reloaded" }, { nothing: () => 0 }).nothing();
reloaded();

export const Actors = defineActor(import.meta, "Actors", async (key: number) => {
  // The ledger would not know that a task is running, were a loop that was left behind to block it here.
  if (!current.mayBlock && world.random.chance(0.3)) await sleep(world.random.next() * 3);
  const instance = current.ledger.open(key);
  return {
    act(input: Input, context: TaskContext) {
      current.ledger.call(instance, current.ledger.entries[input.id], context.threadName);
      return act(input, context);
    },
    [Symbol.dispose]: () => void (instance.isClosed = true),
  };
});
