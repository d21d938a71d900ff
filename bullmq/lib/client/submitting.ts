/** The client's calls that send one job or series. */
import { InvalidConfig, NotCloneable, type Task, TaskRejected } from "@spindle/executor";
import {
  type FailureLog,
  logUnseen,
  optionNames,
  type StartRemotely,
  suspend,
  type TaskExit,
  Validator,
} from "@spindle/executor/remote";
import type * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { checkName } from "../settings.ts";
import type { Client } from "./client.ts";
import { checkDelay, checkJobOptions, type Draft, draft, senderOf } from "./draft.ts";
import { RemoteJob } from "./remote_job.ts";
import { RemoteSeries, type Timing } from "./remote_series.ts";
import type { JobOptions, MapJobOptions, SeriesOptions } from "./service.ts";

type Outcome = Effect.Effect<unknown, unknown>;

const submitCheck = new Validator("submit"), scheduleCheck = new Validator("schedule task");
const JOB_OPTIONS = optionNames<JobOptions>({
  priority: true,
  timeout: true,
  queueTimeout: true,
  deadline: true,
  signal: true,
});
const MAP_OPTIONS = [
  ...JOB_OPTIONS,
  ...optionNames<Omit<MapJobOptions<never>, keyof JobOptions>>({ ordered: true, window: true, key: true }),
];
const SERIES_OPTIONS = optionNames<SeriesOptions>({
  name: true,
  priority: true,
  timeout: true,
  onFailure: true,
  missed: true,
});

function closed(client: Client): TaskRejected {
  const message = `Cannot submit as the client of queue ${client.link.settings.label} has closed`;
  return new TaskRejected({ reason: "shutdown", message });
}

/** Runs `act`, which refuses by throwing. As with a pool, bad options are a defect except in scheduling. */
function guarded(client: Client, check: Validator, act: (context: Context.Context<never>) => Outcome): Outcome {
  return Effect.contextWith((context: Context.Context<never>) => {
    if (client.isClosed) return Effect.fail(closed(client));
    try {
      return act(context);
    } catch (error) {
      const isTyped = error instanceof NotCloneable || (error instanceof InvalidConfig && check === scheduleCheck);
      return isTyped ? Effect.fail(error) : Effect.die(error);
    }
  });
}

/** Sends one job, and suspends until `answer` resumes. Interruption meanwhile cancels the job. */
function send(
  client: Client,
  job: Draft,
  answer: (future: RemoteJob, resume: (outcome: Outcome) => void) => void,
  delay = 0,
  log?: FailureLog,
): Outcome {
  return suspend((resume) => {
    const { queueTimeout, deadline, signal } = job.limits;
    // An unattended job is followed only while a limit may have to cancel it.
    const isFollowed = !job.data.unattended || Math.min(queueTimeout, deadline) < Infinity || signal !== undefined;
    const future = isFollowed ? client.follow(job, delay, log) : new RemoteJob(client, crypto.randomUUID(), job, delay);
    let isAnswered = false;
    answer(future, (outcome) => {
      isAnswered = true;
      resume(outcome);
    });
    return () => isAnswered || client.abandon(future);
  });
}

/** Submits and waits. */
export function run(client: Client, task: Task, options?: JobOptions): Outcome {
  return guarded(client, submitCheck, (context) => {
    const job = draft(
      task,
      checkJobOptions(submitCheck, options, JOB_OPTIONS),
      client.link.settings,
      senderOf(context),
    );
    return send(client, job, (future, resume) => future.onExit(resume));
  });
}

/** Submits, and leaves the reporting of a failure to the server. */
export function execute(client: Client, task: Task, options?: JobOptions): Outcome {
  return guarded(client, submitCheck, (context) => {
    const sender = { ...senderOf(context), unattended: true } as const;
    const job = draft(task, checkJobOptions(submitCheck, options, JOB_OPTIONS), client.link.settings, sender);
    return send(client, job, (future, resume) =>
      future.added.then(() => {
        // The one failure that no server sees.
        future.onExit((exit) =>
          future.hasExpired && Exit.isFailure(exit) && logUnseen({ task: task.name, context }, exit.cause)
        );
        resume(Effect.void);
      }, (error) => resume(Effect.fail(error))));
  });
}

/** Submits, now or after a delay, and gives the future once Redis has the job. */
export function submit(client: Client, task: Task, options?: JobOptions, after?: [Duration.Input]): Outcome {
  const check = after === undefined ? submitCheck : scheduleCheck;
  return guarded(client, check, (context) => {
    const delay = after === undefined ? 0 : checkDelay(check, "delay", after[0]);
    const job = draft(task, checkJobOptions(check, options, JOB_OPTIONS), client.link.settings, senderOf(context));
    const answer = (future: RemoteJob, resume: (outcome: Outcome) => void): Promise<void> =>
      future.added.then(
        () => resume(Effect.succeed(future)),
        // The future has failed too, and nobody else will see that.
        (error) => resume(Effect.andThen(Effect.exit(future.await), Effect.fail(error))),
      );
    return send(client, job, answer, delay, { task: task.name, context });
  });
}

/** How `map` sends each input's task. Throws `InvalidConfig`. */
export function starter<In>(
  client: Client,
  context: Context.Context<never>,
  toTask: (input: In) => Task,
  options?: MapJobOptions<In>,
): StartRemotely<In> {
  const checked = checkJobOptions(submitCheck, options, MAP_OPTIONS), sender = senderOf(context);
  const refuse = (error: unknown, settled: (exit: TaskExit) => void): () => void => {
    queueMicrotask(() => settled(Exit.fail(error)));
    return () => {};
  };
  return (input) => {
    const task = toTask(input);
    try {
      const job = draft(task, checked, client.link.settings, sender);
      return (settled) => {
        if (client.isClosed) return refuse(closed(client), settled);
        const future = client.follow(job, 0);
        future.onExit(settled);
        return () => client.abandon(future);
      };
    } catch (error) {
      if (error instanceof NotCloneable) return (settled) => refuse(error, settled);
      throw error;
    }
  };
}

/** Stores a series, and gives its future. */
export function repeat(
  client: Client,
  task: Task,
  options: SeriesOptions,
  timingOptions: ReadonlyArray<string>,
  when: (check: Validator) => Timing,
): Outcome {
  return guarded(client, scheduleCheck, () => {
    const checked = checkJobOptions(scheduleCheck, options, [...timingOptions, ...SERIES_OPTIONS]);
    const future = new RemoteSeries(client, checkName(scheduleCheck, "name", options?.name));
    scheduleCheck.oneOf("onFailure", options.onFailure ?? "continue", ["continue"]);
    scheduleCheck.oneOf("missed", options.missed ?? "runOnce", ["runOnce"]);
    const timing = when(scheduleCheck), job = draft(task, checked, client.link.settings, { unattended: true });
    return Effect.tryPromise({ try: () => future.store(job, timing), catch: (error) => error }).pipe(
      Effect.flatMap(() =>
        client.isClosed ? Effect.fail(closed(client)) : Effect.succeed(client.following(future) ?? client.watch(future))
      ),
    );
  });
}
