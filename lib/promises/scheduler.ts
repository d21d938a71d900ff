import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { keep } from "../codec/encode.ts";
import { Payload } from "../codec/payload.ts";
import { Call } from "../definition.ts";
import { definitionOf, readAhead, ReadTask } from "../lifecycle/input.ts";
import { checkSchedulerOptions } from "../lifecycle/submission.ts";
import type { Repeated, Scheduled as Scheduling, SchedulerOperations, SchedulerOptions } from "../scheduler/service.ts";
import { Validator } from "../validate.ts";
import { FutureHandle, type Signalled, toEffect, toPromise, toSettled, toValue } from "./outcomes.ts";
import { pools } from "./pool.ts";
import type { PromiseCalls, PromiseRepeatOptions, PromiseScheduler, Scheduled } from "./types.ts";

const check = new Validator("create scheduler");

/** Makes a scheduler that runs its tasks on a pool. Closing it leaves the pool open. Throws `InvalidConfig`. */
export function createScheduler(pool: PromiseCalls, options?: SchedulerOptions): PromiseScheduler {
  checkSchedulerOptions(options);
  const { pool: operations, context } = pools.get(pool?.submit) ??
    check.refuse("pool", "come from 'createPool' or 'promisesOf'", pool);
  const scope = Scope.makeUnsafe();
  const opening = import("../scheduler/open.ts").then(({ openScheduler }) =>
    toPromise(Scope.provide(openScheduler(operations, options), scope), context)
  );
  let scheduler: SchedulerOperations | undefined;
  opening.then((opened) => scheduler = opened, () => {}); // Each call rejects with the failure.

  const call = <A>(operation: (it: SchedulerOperations) => Effect.Effect<A, unknown>): Promise<A> =>
    scheduler ? toPromise(operation(scheduler), context) : opening.then(() => call(operation));
  const schedule = async <T extends Repeated<unknown, unknown>, Options extends Signalled, A>(
    task: T,
    given: Options,
    operation: (it: SchedulerOperations, task: T, options: Options) => Scheduling<A, unknown>,
  ): Promise<Scheduled<A>> => {
    // The caller may change these while the scheduler is being loaded.
    const read = scheduler ? task : readNow(task), options = given instanceof Object ? { ...given } : given;
    const future = await call((it) => operation(it, read, options));
    return Object.assign(new FutureHandle(future, context, options), {
      delay: () => Duration.toMillis(toValue(future.delay)),
      pause: () => toValue(future.pause),
      resume: () => toValue(future.resume),
      upcoming: (count: number) => toValue(future.upcoming(count)),
    });
  };
  const close = (): Promise<void> =>
    call(() => Effect.andThen(Scope.close(scope, Exit.void), scheduler!.awaitTermination));
  return {
    schedule: (task, delay, options) =>
      schedule(task, options, (it, task, options) => it.schedule(task, delay, options)),
    scheduleAtFixedRate: (task, options) =>
      schedule(task, options, (it, task, options) => it.scheduleAtFixedRate(task, withHook(options))),
    scheduleWithFixedDelay: (task, options) =>
      schedule(task, options, (it, task, options) => it.scheduleWithFixedDelay(task, withHook(options))),
    scheduleCron: (task, options) =>
      schedule(task, options, (it, task, options) => it.scheduleCron(task, withHook(options))),
    size: () => call((it) => it.size),
    state: () => call((it) => it.state),
    shutdown: () => call((it) => it.shutdown),
    shutdownNow: () => call((it) => Effect.map(it.shutdownNow, (tasks) => [...tasks])),
    awaitTermination: () => call((it) => it.awaitTermination),
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** A task that is wrong is left for the scheduler to refuse. */
function readNow<T>(task: T): T {
  if (!(task instanceof Call)) return task;
  const input = readAhead(task);
  return input instanceof Payload ? new ReadTask(definitionOf(task), keep(input)) as T : task;
}

function withHook<T extends Signalled & { readonly afterRun?: unknown }>(options: T): Omit<T, "afterRun"> {
  const afterRun = options?.afterRun as PromiseRepeatOptions<unknown>["afterRun"];
  if (typeof afterRun !== "function") return options;
  return { ...options, afterRun: (exit: Exit.Exit<unknown, unknown>) => toEffect(afterRun(toSettled(exit, options))) };
}
