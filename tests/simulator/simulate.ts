// One seed: a pool, some calls, and its end.
import { blocked, resetRuntime } from "./runtime.ts";
import { startBrowserThread } from "../../lib/thread/browser/browser_thread.ts";
import type { ThreadSpec } from "../../lib/thread/thread.ts";
import { SimulatedWorker } from "./browser_worker.ts";
import { Cause, Effect, Exit, Fiber, Logger } from "effect";
import { WorkQueue } from "@spindle/executor";
import { open } from "../../lib/calls/open.ts";
import { serviceOf } from "../../lib/calls/thread_pool.ts";
import { now } from "../../lib/platform/time/clock.ts";
import { nextTurn } from "../../lib/platform/time/turns.ts";
import type { SpawnOptions } from "../../lib/platform/threads/spawn.ts";
import { Executor } from "../../lib/pool/executor.ts";
import { Parts } from "../../lib/pool/parts.ts";
import { Settings } from "../../lib/pool/settings.ts";
import { startInline } from "../../lib/thread/inline_thread.ts";
import { workerThreads } from "../../lib/thread/worker_thread.ts";
import { Calls } from "./calls.ts";
import { checkInvariants } from "./invariants.ts";
import { Ledger } from "./ledger.ts";
import { pickSetup, type Setup } from "./setup.ts";
import { current } from "./tasks.ts";
import { SimulatedThread } from "./thread.ts";
import { newWorld, world } from "./world.ts";

/** A seed that has not ended by then has hung. */
const LONGEST_MILLIS = 300_000;

const logger = Logger.make(({ logLevel, message, cause }) => {
  current.isUsersCode("a logger");
  world.note(`${logLevel}: ${message}`);
  if (String(message).startsWith("Stopping thread")) current.ledger.hasReplacedThreads = true;
  world.check(logLevel !== "Fatal", `the pool has broken down: ${logLevel === "Fatal" && Cause.pretty(cause)}`);
});

/** A pool as `ThreadPool.make` gives it, whose every decision is checked. */
const openChecked = Effect.fnUntraced(function* ({ options, troubles, uses, isRanked }: Setup, ledger: Ledger) {
  const spawn = (options: SpawnOptions) =>
    ledger.threads.getOrInsert(options.name, new SimulatedThread(options, troubles));
  const startInBrowser = (spec: ThreadSpec) =>
    startBrowserThread(
      ledger.threads.getOrInsert(spec.name, new SimulatedWorker(spec.name, troubles)),
      spec,
      uses.isolation,
    );
  const threads = uses.inline
    ? { isParallel: false, start: startInline }
    : uses.browser
    ? { isParallel: true, sendsAhead: true, start: startInBrowser }
    : workerThreads(spawn);
  const context = yield* Effect.context<never>();
  const parts = new Parts(new Settings(options), yield* WorkQueue, threads, context);
  const executor = new Executor(parts);
  const pool = yield* Effect.as(open(parts, executor), serviceOf(executor));
  executor.afterEachDecision(() => checkInvariants(parts, isRanked));
  parts.telemetry.subscribe((event) => {
    world.note(JSON.stringify(event));
    Ledger.count(event._tag);
    if (event._tag === "ThreadStopped") ledger.hasReplacedThreads = true;
  });
  current.isUsersCode = (what) => world.check(!parts.actions.isDeciding, `${what} runs within a decision`);
  blocked.runHost = () => executor.refresh();
  return pool;
});

const program = Effect.fnUntraced(function* (setup: Setup, ledger: Ledger) {
  const { random } = world, pool = yield* openChecked(setup, ledger), calls = new Calls(pool, ledger, setup);
  const fibers = [], gap = random.pick([0.5, 3, 15]);
  for (let left = 1 + random.below(14); left > 0; left--) {
    fibers.push(yield* Effect.forkChild(Effect.ignore(Effect.suspend(() => calls.pick())), { startImmediately: true }));
    if (random.chance(0.4)) yield* Effect.sleep(random.next() * gap);
  }
  yield* Fiber.joinAll(fibers);
  if (setup.keepsOrder) { for (const ofKey of calls.byActor) ledger.checkState(ofKey); }
  world.note("closes the pool");
  return pool;
}, Effect.scoped);

/** Gives the first promise that the seed breaks. Call it outside any microtask, since it runs those itself. */
export function simulate(seed: number, trace?: (line: string) => void): Error | undefined {
  resetRuntime();
  newWorld(seed).trace = trace;
  now();
  const setup = pickSetup(), ledger = current.ledger = new Ledger();
  const { options, queueName, capacity, uses } = setup;
  trace?.(
    JSON.stringify({ ...options, queueName, capacity, uses: Object.keys(uses).filter((it) => uses[it as never]) }),
  );
  current.mayBlock = uses.blocks;
  ledger.countsSentAsBegun = uses.browser;
  ledger.concurrency = options.concurrency!;
  let exit: Exit.Exit<{ state: string; poolSize: number }, unknown> | undefined;
  const stats = Effect.flatMap(program(setup, ledger), (pool) => pool.stats);
  const provided = stats.pipe(
    Effect.provide(setup.queue),
    Effect.provideService(Logger.CurrentLoggers, new Set([logger])),
  );
  world.host.post(() => Effect.runFork(provided).addObserver((it) => exit = it));
  world.run(LONGEST_MILLIS, () => exit !== undefined);
  world.check(exit !== undefined, "a call or the pool's closing has hung");
  if (exit === undefined) return world.violation;
  if (Exit.isFailure(exit)) return new Error(Cause.pretty(exit.cause));
  world.check(exit.value.state === "TERMINATED" && exit.value.poolSize === 0, "the pool has not terminated");
  // Threads that were abandoned may still do harm.
  world.run(1000, () => false);
  world.check(world.holds.length === 0, "a timer keeps the process alive");
  for (const [name, { actor, wasStopped }] of ledger.threads) {
    world.check(actor.isDead || wasStopped, `${name} lives on`);
  }
  // A turn that was left open would make the next seed depend on this one.
  world.host.post(() => nextTurn(() => {}));
  world.run(1000, () => false);
  return world.violation;
}
