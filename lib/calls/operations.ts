/** What both faces are made from. */
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type { SubmitOptions } from "../lifecycle/submission.ts";
import { loaded } from "../platform/effect/fibers.ts";
import { OnDemand } from "../platform/on_demand.ts";
import type { Executor } from "../pool/executor.ts";
import type { PoolEvent } from "../pool/types.ts";
import type { StreamTask, Task } from "../task.ts";
import { validated } from "../validate.ts";
import { idleChecks } from "./actors/actor_calls.ts";
import { broadcast, invokeAll, invokeAny } from "./bulk.ts";
import { HostCalls } from "./callbacks/host_calls.ts";
import { events } from "./events.ts";
import { running, taskStats } from "./insight/view.ts";
import { forRange, reduceRange } from "./loops/ranges.ts";
import type { MapRequest } from "./map/mapper.ts";
import { map } from "./map/pool_map.ts";
import type { Pulled } from "./pulled.ts";
import type { PoolOperations } from "./service.ts";
import { run, submit } from "./single.ts";
import { Pacer } from "./stream/pacer.ts";
import { stream } from "./stream/stream.ts";

/** A pool's operations, with pulls in place of Streams, whose module is large. */
export interface Operations extends Omit<PoolOperations, "map" | "mapExit" | "stream" | "events"> {
  map<In, R>(toTask: (input: In) => Task, request: MapRequest<In, R>): Pulled<unknown, R>;
  stream(task: StreamTask, options?: SubmitOptions): Pulled;
  readonly events: Pulled<PoolEvent>;
}

const profileModule = new OnDemand(() => import("./insight/profile.ts"));

/** The pool's logic does not know the types of tasks, so its results are cast to the ones that the tasks declare. */
export function operationsOf(pool: Executor): Operations {
  const { settings: { name, closeTimeout, interruptGrace }, telemetry, ctl, terminated } = pool.parts;
  const pacer = new Pacer(pool);
  pool.answerWith(new HostCalls(pool));
  pool.answerWith(idleChecks(pool));
  return {
    run: (task, options) => run(pool, task, options) as never,
    submit: (task, options) => submit(pool, task, options, false) as never,
    execute: (task, options) => submit(pool, task, options, true) as never,
    invokeAll: (tasks, options) => invokeAll(pool, tasks, options) as never,
    invokeAny: (tasks, options) => invokeAny(pool, tasks, options) as never,
    map: (toTask, request) => map(pool, toTask, request),
    stream: (task, options) => stream(pool, pacer, task, options),
    broadcast: (task, options) => broadcast(pool, task, options) as never,
    forRange: (length, toTask, options) => forRange(pool, length, toTask, options) as never,
    reduceRange: (length, toTask, combine, initial, options) =>
      reduceRange(pool, length, toTask, combine, initial, options) as never,
    reconfigure: (changes) => validated(() => pool.reconfigure(changes)),
    prestartCoreThread: Effect.map(Effect.suspend(() => pool.prestart(1)), (started) => started > 0),
    prestartAllCoreThreads: Effect.suspend(() => pool.prestart(Infinity)),
    config: { name, closeTimeout, interruptGrace },
    stats: Effect.sync(() => pool.stats()),
    queued: Effect.sync(() => pool.queued()),
    running: Effect.sync(() => running(pool)),
    taskStats: Effect.sync(() => taskStats(pool)),
    profile: (duration) => Effect.flatMap(loaded(profileModule), ({ profile }) => profile(pool, duration)),
    events: events(telemetry, ctl),
    shutdown: Effect.sync(() => pool.shutdown()),
    shutdownNow: Effect.sync(() => pool.shutdownNow().queued),
    awaitTermination: Deferred.await(terminated),
  };
}
