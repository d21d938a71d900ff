/** The client's calls that send one job or series. */
import { InvalidConfig, NotCloneable, type SubmitOptions, type Task, TaskRejected } from "@spindle/executor";
import { type StartRemotely, Validator } from "@spindle/executor/remote";
import type * as Cause from "effect/Cause";
import type * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { checkName } from "../settings.ts";
import type { Client } from "./client.ts";
import { JobTicket } from "./job_ticket.ts";
import { SeriesTicket, type Timing } from "./series.ts";
import type { SeriesOptions } from "./service.ts";
import { checkDelay, checkTerms, type Draft, draft, type Terms } from "./terms.ts";
import { type Ending, statusOf } from "./ticket.ts";

type Outcome = Effect.Effect<unknown, unknown>;

const submitCheck = new Validator("submit"), scheduleCheck = new Validator("schedule task");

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

/** Sends one job, and suspends until `answer` resumes. Interruption meanwhile removes the job. */
function send(
  client: Client,
  job: Draft,
  delay: number,
  answer: (ticket: JobTicket, resume: (outcome: Outcome) => void) => void,
): Outcome {
  return Effect.callback((resume) => {
    const ticket = new JobTicket(client, job, delay);
    // An unattended job is followed only while a `queueTimeout` may have to remove it.
    if (!job.data.unattended || job.queueTimeout !== undefined) client.watch(ticket);
    answer(ticket, resume);
    return Effect.sync(() => client.abandon(client.watch(ticket)));
  });
}

/** Submits and waits. */
export function run(client: Client, task: Task, options?: SubmitOptions): Outcome {
  return guarded(client, submitCheck, () => {
    const job = draft(task, checkTerms(submitCheck, options), client.link.settings.maxBytes, "client");
    return send(client, job, 0, (ticket, resume) => ticket.listen(resume));
  });
}

/** Submits, and leaves the reporting of a failure to the server. */
export function execute(client: Client, task: Task, options?: SubmitOptions): Outcome {
  return guarded(client, submitCheck, (context) => {
    const job = draft(task, checkTerms(submitCheck, options), client.link.settings.maxBytes, "none");
    return send(client, job, 0, (ticket, resume) =>
      ticket.added.then(() => {
        // The one failure that no server sees.
        ticket.listen((exit) => ticket.hasExpired && failureLog(context, ticket.label, causeOf(exit))());
        resume(Effect.void);
      }, (error) => resume(Effect.fail(error))));
  });
}

/** Submits, now or after a delay, and gives the future once Redis has the job. */
export function submit(client: Client, task: Task, options?: SubmitOptions, after?: [Duration.Input]): Outcome {
  const check = after === undefined ? submitCheck : scheduleCheck;
  return guarded(client, check, (context) => {
    const delay = after === undefined ? 0 : checkDelay(check, "delay", after[0]);
    const job = draft(task, checkTerms(check, options), client.link.settings.maxBytes, "client");
    return send(client, job, delay, (ticket, resume) =>
      ticket.added.then(
        () => resume(Effect.succeed(futureOf(client, ticket, context))),
        (error) => resume(Effect.fail(error)),
      ));
  });
}

/** A future whose failure is logged if no waiter has come by the time it is collected, or the client closes. */
function futureOf(client: Client, ticket: JobTicket, context: Context.Context<never>): unknown {
  let log: (() => void) | undefined;
  ticket.listen((exit) => {
    if (statusOf(exit) !== "failed" || client.isClosed) return;
    client.unseen.add(ticket, log = failureLog(context, ticket.label, causeOf(exit)));
  });
  return ticket.future(() => log && client.unseen.seen(log));
}

function causeOf(failure: Ending): Cause.Cause<unknown> {
  return (failure as Exit.Failure<never, unknown>).cause;
}

function failureLog(context: Context.Context<never>, label: string, cause: Cause.Cause<unknown>): () => void {
  return () => Effect.runForkWith(context)(Effect.logError(`Task ${label} failed, and nothing awaited it`, cause));
}

/** How `map` sends each input's task. Throws `InvalidConfig`. */
export function starter<In>(client: Client, toTask: (input: In) => Task, options?: SubmitOptions): StartRemotely<In> {
  const terms: Terms = checkTerms(submitCheck, options);
  const refuse = (error: unknown, settled: (exit: Ending) => void): () => void => {
    queueMicrotask(() => settled(Exit.fail(error)));
    return () => {};
  };
  return (input) => {
    const task = toTask(input);
    try {
      const job = draft(task, terms, client.link.settings.maxBytes, "client");
      return (settled) => {
        if (client.isClosed) return refuse(closed(client), settled);
        const ticket = client.watch(new JobTicket(client, job, 0));
        ticket.listen(settled);
        return () => client.abandon(ticket);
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
  when: (check: Validator) => Timing,
): Outcome {
  return guarded(client, scheduleCheck, () => {
    scheduleCheck.options(options, ["name", "period", "initialDelay", "cron", "timeZone"]);
    const ticket = new SeriesTicket(client, checkName(scheduleCheck, "name", options?.name));
    for (const setting of ["missed", "onFailure", "afterRun", "queueTimeout"]) {
      const value = Reflect.get(options, setting);
      if (value !== undefined) scheduleCheck.refuse(setting, "be left out of a series that is kept in Redis", value);
    }
    const timing = when(scheduleCheck);
    const job = draft(task, checkTerms(scheduleCheck, options), client.link.settings.maxBytes, "none");
    return Effect.tryPromise({ try: () => ticket.store(job, timing), catch: (error) => error }).pipe(
      Effect.flatMap(() =>
        client.isClosed
          ? Effect.fail(closed(client))
          : Effect.succeed((client.tickets.get(ticket.id) ?? client.watch(ticket)).future())
      ),
    );
  });
}
