// What users do to a pool. The seed picks each call, with its tasks and options.
import { Effect, Exit, Fiber, Stream } from "effect";
import { callback, share, type SubmitOptions, type ThreadPool, transfer } from "@spindle/executor";
import { type Behaviour, type Entry, Ledger } from "./ledger.ts";
import { pickSizes, type Setup } from "./setup.ts";
import { Actors, boxing, current, type Input, LARGE, reloaded, tasks } from "./tasks.ts";
import { world } from "./world.ts";

type Call = Effect.Effect<unknown, unknown>;

export class Calls {
  readonly #random = world.random;
  readonly #lastByAffinity = new Map<number, Entry>();
  /** By key, the calls of each actor. */
  readonly byActor = [0, 1, 2].map((): Array<Entry> => []);
  #shared: ReturnType<typeof share> | undefined;
  #isStopped = false;

  constructor(readonly pool: ThreadPool, readonly ledger: Ledger, readonly setup: Setup) {}

  /** Any call. Its failures have been checked. */
  pick(): Call {
    const { uses } = this.setup, random = this.#random;
    const calls = [
      ...[this.#run, this.#run, this.#submit, this.#submit, this.#invokeAll],
      ...uses.actors ? [this.#callActors, this.#callActors, this.#callActors] : [],
      ...uses.loops ? [this.#loop] : [],
      ...uses.looking ? [this.#look] : [],
      ...uses.maps ? [this.#map] : [],
      ...uses.streams ? [this.#stream, this.#pipeline] : [],
      ...uses.broadcasts ? [this.#broadcast] : [],
      ...uses.resizing ? [this.#reconfigure] : [],
      ...uses.resizing && random.chance(0.3) ? [this.#reload] : [],
      ...uses.crashes && random.chance(0.3) ? [this.#kill] : [],
      ...uses.shutdown && random.chance(0.2) ? [this.#shutdown] : [],
    ];
    return random.pick(calls)();
  }

  /** An entry with the options that let it end. */
  #entry(options: SubmitOptions): Entry {
    const { uses } = this.setup, random = this.#random, isLimited = (options.timeout ?? options.deadline) !== undefined;
    const troubles: Array<Behaviour> = [
      ...isLimited ? ["listens", "listens"] as const : [],
      ...isLimited && uses.runaways ? ["neverSettles", "neverSettles"] as const : [],
      ...isLimited && uses.runaways && this.setup.mayBlockForGood ? ["spins"] as const : [],
      ...uses.crashes ? ["crashes"] as const : [],
      ...uses.blocks ? ["leavesBlock"] as const : [],
      ...uses.subtasks ? ["forks", "forks", "forks"] as const : [],
      "throws",
    ];
    const behaviour = random.pick(
      random.chance(0.25) ? troubles : ["returns", "returns", "awaits", "computes"] as const,
    );
    const size = behaviour === "forks"
      ? random.below(3)
      : behaviour === "leavesBlock"
      ? random.pick([2, 250, this.setup.mayBlockForGood && !this.setup.isDeaf ? Infinity : 600])
      : random.next() * (random.chance(0.03) ? 300 : 4);
    return this.#enter(this.ledger.add(behaviour, size), options);
  }

  #enter(entry: Entry, { timeout, queueTimeout, deadline, signal }: SubmitOptions): Entry {
    entry.timeout = timeout as number;
    if ((queueTimeout ?? deadline) !== undefined) entry.mayFailWith.add("TaskTimedOut");
    if (signal !== undefined || this.#isStopped) entry.mayFailWith.add("TaskCancelled");
    // A thread that is blocked while it loads a task's module passes `startTimeout`.
    const { failedStarts, crashes, blocks, runaways } = this.setup.uses;
    if (failedStarts || crashes || blocks || runaways) entry.mayFailWith.add("StartFailed");
    return entry;
  }

  #options(): SubmitOptions {
    const { uses, isRanked } = this.setup, random = this.#random;
    const limit = (chance: number) => uses.limits && random.chance(chance) ? random.below(12) : undefined;
    const controller = uses.cancelling && random.chance(0.1) ? new AbortController() : undefined;
    if (controller) world.after(random.below(12), () => controller.abort());
    return {
      priority: isRanked ? random.below(4) : undefined,
      timeout: limit(0.4),
      queueTimeout: limit(0.1),
      deadline: limit(0.1),
      signal: controller?.signal,
    };
  }

  readonly #ask = callback((id: number, turn: number) => {
    const entry = this.ledger.entries[id];
    current.isUsersCode("a callback");
    Ledger.count("a callback");
    world.check(turn === (entry.asked ?? 0), `call ${turn} of task ${id} is out of turn`);
    world.check(!entry.isSettled, `a callback has outlived task ${id}`);
    entry.asked = turn + 1;
    if (this.#random.chance(0.2)) Effect.runSync(this.pool.stats);
    if (this.#random.chance(0.1)) throw new Error("no answer");
    return this.#random.chance(0.7) ? id : Effect.as(this.#pause(4), id);
  });

  #taskOf({ id }: Entry, actorKey?: number) {
    const { uses } = this.setup, random = this.#random, input: Input = { id };
    if (uses.callbacks && random.chance(0.5)) input.ask = this.#ask;
    if (uses.shares && random.chance(0.4)) {
      if (random.chance(0.1)) this.#shared = share([id]);
      input.extra = this.#shared ??= share([id]);
    } else if (uses.largeInputs && random.chance(0.15)) {
      const buffer = new ArrayBuffer(8);
      input.extra = random.chance(0.5) ? LARGE : transfer(buffer, [buffer]);
    }
    if (actorKey !== undefined) return Actors(actorKey).act(input);
    return uses.codecs && random.chance(0.3) ? boxing.box(input) as never : tasks.act(input);
  }

  /** A task, with the options to submit it with at once. */
  #single() {
    const options = this.#options(), entry = this.#entry(options);
    const affinity = this.setup.uses.affinity && this.#random.chance(0.6) ? this.#random.below(3) : undefined;
    if (affinity !== undefined && this.setup.keepsOrder) {
      entry.startsAfter = this.#lastByAffinity.get(affinity);
      this.#lastByAffinity.set(affinity, entry);
    }
    world.note(`submits task ${entry.id} ${JSON.stringify({ ...options, affinity })}`);
    return { entry, task: this.#taskOf(entry), options: { ...options, affinity } };
  }

  #settle = (entry: Entry, exit: Exit.Exit<unknown, unknown>) => {
    current.isUsersCode("a submitter");
    this.ledger.settle(entry, exit);
  };

  #pause = (most: number) => Effect.suspend(() => Effect.sleep(this.#random.next() * most));

  #run = (): Call => {
    const { entry, task, options } = this.#single();
    const run = Effect.map(Effect.exit(this.pool.run(task, options)), (exit) => this.#settle(entry, exit));
    if (!this.setup.uses.cancelling || this.#random.chance(0.8)) return run;
    const fiber = Effect.forkChild(run, { startImmediately: true });
    return Effect.flatMap(fiber, (it) => Effect.andThen(this.#pause(6), Fiber.interrupt(it)));
  };

  #submit = (): Call => {
    const { entry, task, options } = this.#single(), random = this.#random;
    return Effect.gen({ self: this }, function* () {
      const submitted = yield* Effect.exit(this.pool.submit(task, options));
      if (Exit.isFailure(submitted)) return this.#settle(entry, submitted);
      const future = submitted.value;
      if (this.setup.uses.cancelling && random.chance(0.5)) {
        const ifQueued = random.chance(0.3), interrupt = random.chance(0.7);
        yield* this.#pause(6);
        entry.mayFailWith.add("TaskCancelled");
        world.note(`cancels task ${entry.id} ${JSON.stringify({ ifQueued, interrupt })}`);
        if ((yield* future.cancel({ ifQueued, interrupt })) && ifQueued) {
          world.check(entry.began === undefined, `task ${entry.id} was cancelled as queued, though it ran`);
          entry.barredBy = "a cancel that found it queued";
        }
      }
      this.#settle(entry, yield* Effect.exit(future.await));
      yield* future.stopped!({ hurry: true });
      entry.barredBy ??= "it was said to have stopped";
      world.check(!this.ledger.isRunning(entry), `task ${entry.id} is said to have stopped, and runs on`);
    });
  };

  /** Every exit is looked at, or a call that found its actor lost could be missed. */
  #callActors = (): Call => {
    const random = this.#random, { keepsOrder } = this.setup;
    const calls = Array.from({ length: 1 + random.below(5) }, () =>
      Effect.suspend(() => {
        const options = this.#options(), key = random.below(3), earlier = this.byActor[key];
        const entry = Object.assign(this.#entry(options), {
          isOfActor: true,
          startsAfter: keepsOrder ? earlier.at(-1) : undefined,
        });
        earlier.push(entry);
        world.note(`calls actor ${key} with task ${entry.id} ${JSON.stringify(options)}`);
        const submitted = this.pool.submit(this.#taskOf(entry, key), options);
        const exit = Effect.exit(Effect.flatMap(submitted, (future) => future.await));
        return Effect.map(exit, (exit) => this.#settle(entry, exit));
      }));
    return Effect.all(calls, { concurrency: "unbounded" });
  };

  #loop = (): Call => {
    const random = this.#random, options = this.#options(), length = random.below(20), chunk = 1 + random.below(4);
    const entries: Array<Entry> = [],
      toTask = (from: number) => this.#taskOf(entries[from / chunk] ??= this.#entry(options));
    world.note(`loops ${JSON.stringify({ ...options, length, chunk })}`);
    const loop = this.pool.reduceRange(length, toTask, (ids: Array<number>, id) => [...ids, id], [], {
      ...options,
      chunk,
    });
    return Effect.map(loop, (ids) => {
      Ledger.count("a loop");
      world.check(ids.length === Math.ceil(length / chunk), "a loop has missed a range");
      ids.forEach((id, i) => this.#settle(entries[i], Exit.succeed(id)));
    });
  };

  #invokeAll = (): Call => {
    const options = this.#options(),
      entries = Array.from({ length: 1 + this.#random.below(8) }, () => this.#entry(options));
    world.note(`invokes tasks ${entries.map((it) => it.id)} ${JSON.stringify(options)}`);
    const exits = this.pool.invokeAll(entries.map((entry) => this.#taskOf(entry)), options);
    return Effect.map(exits, (exits) => exits.forEach((exit, i) => this.#settle(entries[i], exit)));
  };

  #map = (): Call => this.#mapOver(Array.from({ length: this.#random.below(12) }, (_, i) => i));

  #mapOver(rows: Iterable<number> | Stream.Stream<number, unknown>): Call {
    const random = this.#random, options = this.#options(), keys = random.below(3), entries: Array<Entry> = [];
    const toTask = (row: number) => {
      const entry = entries[row] = this.#entry(options);
      if (keys > 0) entry.runsAfter = entries[row - keys];
      world.note(`maps task ${entry.id} ${JSON.stringify({ ...options, keys })}`);
      return this.#taskOf(entry);
    };
    const exits = this.pool.mapExit(rows, toTask, {
      ...options,
      key: keys > 0 ? (row) => row % keys : undefined,
      ordered: random.chance(0.7),
      window: random.chance(0.5) ? 1 + random.below(6) : undefined,
    });
    return Stream.runForEach(exits, ([row, exit]) => Effect.sync(() => this.#settle(entries[row], exit)));
  }

  /** A stream of numbers, which checks that it is whole, or has a cause to fail. */
  #rows(): Stream.Stream<number, unknown> {
    const options = this.#random.chance(0.2) ? this.#options() : {};
    const entry = this.#enter(this.ledger.add("streams", this.#random.pick([0, 3, 20, 40])), options);
    // A shutdown cancels one that nobody reads for long.
    if (this.setup.uses.shutdown) entry.mayFailWith.add("TaskCancelled");
    world.note(`streams task ${entry.id} ${JSON.stringify(options)}`);
    let count = 0;
    const end = Effect.sync(() => world.check(count === entry.size, `stream ${entry.id} was cut short`));
    return this.pool.stream(tasks.rows({ id: entry.id }), options).pipe(
      Stream.map((row) => (world.check(row === count++, `stream ${entry.id} is out of order`), row)),
      Stream.tapCause((cause) => Effect.sync(() => this.#settle(entry, Exit.failCause(cause)))),
      Stream.onEnd(end),
    );
  }

  #stream = (): Call => {
    const random = this.#random, rows = random.chance(0.2) ? Stream.take(this.#rows(), 2) : this.#rows();
    const each = () =>
      random.chance(0.8) ? Effect.void : random.chance(0.5) ? this.#pause(5) : Effect.suspend(this.#run);
    return Stream.runForEach(rows, each);
  };

  #pipeline = (): Call => Effect.tap(this.#mapOver(this.#rows()), () => Effect.sync(() => Ledger.count("a pipeline")));

  #broadcast = (): Call => (world.note("broadcasts"), this.pool.broadcast(tasks.anywhere(), this.#options()));

  #reconfigure = (): Call => {
    const random = this.#random, { capacity, uses } = this.setup;
    const concurrency = uses.concurrency ? 1 + random.below(3) : 1;
    const changes = random.pick([pickSizes(), { concurrency }, { capacity: capacity && 1 + random.below(4) }]);
    this.ledger.concurrency = Math.max(this.ledger.concurrency, "concurrency" in changes ? concurrency : 1);
    world.note(`reconfigures ${JSON.stringify(changes)}`);
    return random.chance(0.1) ? this.pool.prestartAllCoreThreads : this.pool.reconfigure(changes);
  };

  #reload =
    (): Call => (world.note("reloads a module"), this.ledger.hasReplacedThreads = true, this.pool.run(reloaded()));

  /** Every task that a thread runs is shown, and the counts by name add up. */
  #look = (): Call =>
    Effect.map(
      Effect.all([this.#pause(20), this.pool.running, this.pool.taskStats, this.pool.stats]),
      ([, running, byName, stats]) => {
        for (const thread of this.ledger.threads.keys()) {
          const own = this.ledger.runningIn(thread).filter((it) =>
            it.parent === undefined && this.ledger.isRunning(it)
          );
          const shown = running.filter((it) => it.thread === thread);
          world.check(shown.length >= own.length, `${thread} runs ${own.map((it) => it.id)}, and is not shown to`);
        }
        const succeeded = Object.values(byName).reduce((sum, it) => sum + it.succeeded, 0);
        world.check(succeeded <= stats.succeeded, "the counts by name are above the pool's");
      },
    );

  #kill = (): Call => Effect.sync(() => this.#random.pick([...this.ledger.threads.values()])?.kill());

  #shutdown = (): Call => {
    if (this.#random.chance(0.5)) return world.note("shuts down"), this.pool.shutdown;
    world.note("shuts down now");
    this.#isStopped = true;
    for (const entry of this.ledger.entries) entry.mayFailWith.add("TaskCancelled");
    return Effect.map(this.pool.shutdownNow, (queued) => {
      for (const { input } of queued) {
        const entry = this.ledger.entries[(input as Input)?.id];
        world.check(entry?.began === undefined, `task ${entry?.id} was handed back, though it ran`);
        if (entry) entry.barredBy = "it was handed back";
      }
    });
  };
}
