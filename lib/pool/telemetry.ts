import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { Definition } from "../definition.ts";
import type { Actions } from "../lifecycle/actions.ts";
import { fork } from "../platform/effect/fibers.ts";
import { TaskRecord } from "./task_record.ts";
import type { PoolEvent } from "./types.ts";

/** The count that a job's end adds to. */
export type Tally = "succeeded" | "failed" | "cancelled" | "rejected";

/** A run that a thread has or had, by the host's clock. */
export interface RunRecord {
  readonly name: string;
  readonly thread: string;
  /** Which of the thread's slots had it. */
  readonly slot: number;
  readonly began: number;
  readonly waitedMillis: number;
  readonly runningMillis: number;
}

/** Is told of each run that ends, during a decision. */
export type RunListener = (run: RunRecord) => void;

type Counts = Record<Tally | "subtasks" | "steals" | "crashedThreads" | "stoppedThreads" | "abandonedThreads", number>;

/** What a pool tells the world: its counts, times, events and logs. */
export class Telemetry {
  /** On all that the pool logs. */
  readonly annotations: { readonly pool: string };
  readonly #byName = new Map<string, TaskRecord>();
  /** The same, by the id of a definition. */
  readonly #byId: Array<TaskRecord | undefined> = [];
  #onNewName: ((name: string, record: TaskRecord) => void) | undefined;
  #runListeners: ReadonlyArray<RunListener> = [];
  readonly #context: Context.Context<never>;
  readonly #actions: Actions;
  readonly #counts: Counts = {
    succeeded: 0,
    failed: 0,
    cancelled: 0,
    rejected: 0,
    subtasks: 0,
    steals: 0,
    crashedThreads: 0,
    stoppedThreads: 0,
    abandonedThreads: 0,
  };
  readonly #listeners = new Set<(event: PoolEvent) => void>();
  readonly #warnings = new Set<string>();

  constructor(pool: string, context: Context.Context<never>, actions: Actions) {
    this.annotations = { pool };
    this.#context = context;
    this.#actions = actions;
  }

  get counts(): Readonly<Counts> {
    return this.#counts;
  }

  get records(): ReadonlyMap<string, TaskRecord> {
    return this.#byName;
  }

  get runListeners(): ReadonlyArray<RunListener> {
    return this.#runListeners;
  }

  recordOf({ id, name }: Pick<Definition, "id" | "name">): TaskRecord {
    return this.#byId[id] ??= this.#byName.get(name) ?? this.#addRecord(name);
  }

  /** Counts a task that has settled. */
  tally(definition: Definition, tally: Tally): void {
    // A name that is spelt out is looked up faster.
    if (tally === "succeeded") {
      this.#counts.succeeded++;
      this.recordOf(definition).succeeded++;
    } else {
      this.#counts[tally]++;
      this.recordOf(definition)[tally]++;
    }
  }

  count(what: "subtasks" | "steals", count = 1): void {
    this.#counts[what] += count;
  }

  /** Has `listener` told of each name as it gets its record, during a decision. There is room for one. */
  onNewName(listener: (name: string, record: TaskRecord) => void): void {
    this.#onNewName = listener;
  }

  /** Returns the way to stop listening. */
  onRunEnd(listener: RunListener): () => void {
    this.#runListeners = [...this.#runListeners, listener];
    return () => this.#runListeners = this.#runListeners.filter((other) => other !== listener);
  }

  /** Returns the way to unsubscribe. */
  subscribe(listener: (event: PoolEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  emit(event: PoolEvent): void {
    if (event._tag === "ThreadCrashed") this.#counts.crashedThreads++;
    else if (event._tag === "ThreadStopped") this.#counts.stoppedThreads++;
    else if (event._tag === "ThreadAbandoned") this.#counts.abandonedThreads++;
    this.#actions.later(() => this.#listeners.forEach((listener) => listener(event)));
  }

  /** Writes a log entry, after the current decision if there is one. */
  log(entry: Effect.Effect<void>, context: Context.Context<never> = this.#context): void {
    this.#actions.later(() => fork(context, Effect.annotateLogs(entry, this.annotations)));
  }

  /** Warns of a likely mistake, once per `topic`. */
  warnOnce(topic: string, advice: string): void {
    if (this.#warnings.has(topic)) return;
    this.#warnings.add(topic);
    this.log(Effect.logWarning(`Pool ${JSON.stringify(this.annotations.pool)} ${advice}`));
  }

  #addRecord(name: string): TaskRecord {
    const record = new TaskRecord();
    this.#byName.set(name, record);
    this.#onNewName?.(name, record);
    return record;
  }
}
