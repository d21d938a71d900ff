/** Turning a call to the scheduler into an entry in its delay queue. */
import type * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { Payload } from "../channel/codec/payload.ts";
import { Call } from "../definition.ts";
import { InvalidConfig, NotCloneable, TaskRejected } from "../errors.ts";
import { copyInput, Job, ownInput, taskOf } from "../pool/job.ts";
import type { SubmitOptions } from "../pool/options.ts";
import { makeJob } from "../pool/submission.ts";
import type { Terms } from "../pool/terms.ts";
import type { Task } from "../task.ts";
import { Validator } from "../validate.ts";
import { type Cadence, checkDelay } from "./cadence.ts";
import type { Scheduler } from "./core.ts";
import type { Entry } from "./entry.ts";
import { OneOff } from "./one_off.ts";
import { Series, type SeriesPlan } from "./series.ts";
import type { Repeated, RepeatOptions } from "./service.ts";

type Refusal = TaskRejected | NotCloneable | InvalidConfig;

const check = new Validator("schedule task");
const SERIES_OPTIONS = ["period", "delay", "initialDelay", "cron", "timeZone", "missed", "onFailure", "afterRun"];

/** Adds the entry that `make` gives. `make` refuses by throwing. */
function add(scheduler: Scheduler, make: (context: Context.Context<never>) => Entry): Effect.Effect<Entry, Refusal> {
  return Effect.withFiber(({ context }): Effect.Effect<Entry, Refusal> => {
    if (scheduler.ctl.state !== "RUNNING" || scheduler.pool.ctl.state !== "RUNNING") {
      const message = "Cannot schedule task as the scheduler, or its pool, is shut down";
      return Effect.fail(new TaskRejected({ reason: "shutdown", message }));
    }
    try {
      const entry = make(context);
      scheduler.queue.add(entry);
      return Effect.succeed(entry);
    } catch (error) {
      return error instanceof InvalidConfig || error instanceof NotCloneable ? Effect.fail(error) : Effect.die(error);
    }
  });
}

function copyOrThrow(task: Task, terms: Terms): Payload {
  const input = copyInput(task, terms);
  if (input instanceof Payload) return input;
  throw input;
}

/** Schedules a one-off task. */
export function scheduleOnce(
  scheduler: Scheduler,
  task: Task,
  delay: Duration.Input,
  options?: SubmitOptions,
): Effect.Effect<Entry, Refusal> {
  return add(scheduler, (context) => {
    const due = scheduler.time.monotonic() + checkDelay(check, "delay", delay);
    const terms = scheduler.pool.terms.make(context, options, "patient"), input = copyOrThrow(task, terms);
    const refusal = ownInput(task.name, input);
    if (refusal !== undefined) throw refusal;
    return new OneOff(scheduler, due, Call.definitionOf(task), input, terms);
  });
}

/** Schedules a series. */
export function scheduleSeries<A, E>(
  scheduler: Scheduler,
  task: Repeated<A, E>,
  options: RepeatOptions<A, E>,
  defaultOnFailure: "stop" | "continue",
  cadenceOf: (check: Validator) => Cadence,
): Effect.Effect<Entry, Refusal> {
  return add(scheduler, (context) => {
    check.options(options, SERIES_OPTIONS);
    const terms = scheduler.pool.terms.make(context, options, "patient");
    return new Series(scheduler, {
      cadence: cadenceOf(check),
      terms,
      onFailure: check.oneOf("onFailure", options.onFailure ?? defaultOnFailure, ["stop", "continue"]),
      afterRun: check.optionalFunction("afterRun", options.afterRun) as SeriesPlan["afterRun"],
      ...typeof task === "function"
        ? { taskAt: task, makeJob: (due, owner) => makeJob(scheduler.pool, task(due), terms, owner) }
        : sameJobEachRun(task, terms),
    });
  });
}

function sameJobEachRun(task: Task, terms: Terms): Pick<SeriesPlan, "makeJob" | "taskAt"> {
  const definition = Call.definitionOf(task), input = copyOrThrow(task, terms);
  if (input.isLent) {
    const message = `Cannot repeat task ${JSON.stringify(task.name)} as its input uses 'transfer', and so can be ` +
      "sent only once; let it be copied, or pass a function that makes each run's task";
    throw new NotCloneable({ message });
  }
  return {
    taskAt: () => taskOf(definition, input),
    makeJob: (_, owner) => new Job(definition, input.fork(), terms, owner),
  };
}
