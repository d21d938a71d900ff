/** The options that are plain functions on this face, as the pool takes them. */
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { format } from "effect/Formatter";
import { CurrentLogAnnotations, CurrentLoggers, LogToStderr, MinimumLogLevel } from "effect/References";
import { reasonOf } from "../calls/promised.ts";
import type { TaskExit } from "../lifecycle/future.ts";
import { makeLogger } from "../platform/effect/logger.ts";
import type { PoolOptions, RejectionPolicy } from "../pool/types.ts";
import { Validator } from "../validate.ts";
import { toEffect, toSettled } from "./outcomes.ts";
import type { PlainLogger, PromiseHooks, PromisePolicy } from "./types.ts";

const check = new Validator("create pool");

const METHODS = { Trace: "debug", Debug: "debug", Info: "info", Warn: "warn", Error: "error", Fatal: "error" } as const;
/** An outcome is printed and awaited as the plain object that it is. */
const OWN_WAYS = new Set<unknown>(["toJSON", "then", Symbol.for("nodejs.util.inspect.custom")]);

export function policyOf(policy: PromisePolicy | undefined): RejectionPolicy | undefined {
  return typeof policy === "function" ? (task, stats) => toEffect(policy(task, stats)) : policy;
}

/** Throws `InvalidConfig`. */
export function hooksOf(hooks: PromiseHooks): Pick<PoolOptions, keyof PromiseHooks> {
  const before = check.optionalFunction("beforeExecute", hooks.beforeExecute);
  const after = check.optionalFunction("afterExecute", hooks.afterExecute), { terminated } = hooks;
  if (!Effect.isEffect(terminated)) check.optionalFunction("terminated", terminated);
  return {
    rejection: policyOf(hooks.rejection),
    beforeExecute: before && ((task, thread) => toEffect(before(task, thread))),
    afterExecute: after && ((task, exit) => {
      const outcome = outcomeOf(exit), returned = after(task, outcome);
      return returned === outcome ? Effect.void : toEffect(returned);
    }),
    terminated: Effect.isEffect(terminated) ? terminated : terminated && Effect.suspend(() => toEffect(terminated())),
  };
}

/** A hook that returns an Effect reads an `Exit`, and any other a plain outcome. Nothing tells them apart beforehand. */
function outcomeOf(exit: TaskExit): PromiseSettledResult<unknown> & TaskExit {
  return new Proxy(toSettled(exit), {
    has: (outcome, key) => key in outcome || (key in exit && !OWN_WAYS.has(key)),
    get: (outcome, key) => Reflect.get(key in outcome || OWN_WAYS.has(key) ? outcome : exit, key),
  }) as never;
}

/** The services with which a pool logs. Throws `InvalidConfig`. */
export function loggingTo(logger: PlainLogger | undefined): Context.Context<never> {
  // A program's output may be piped into another.
  if (logger === undefined) return Context.make(LogToStderr, true);
  if (!Object.values(METHODS).every((method) => typeof logger?.[method] === "function")) {
    check.refuse("logger", "have the methods 'debug', 'info', 'warn' and 'error', as console has", logger);
  }
  const forwarder = makeLogger(({ logLevel, message, cause, fiber }) => {
    const text = [message].flat().map((part) => typeof part === "string" ? part : format(part)).join(" ");
    const failure = Cause.hasFails(cause) || Cause.hasDies(cause) ? { err: reasonOf(cause, undefined) } : {};
    const fields = { ...fiber.getRef(CurrentLogAnnotations), ...failure };
    const write = async (): Promise<unknown> => await logger[METHODS[logLevel as "Info"]](fields, text);
    write().catch((error) => console.error("A pool's logger threw", error, "when it was given", fields, text));
  });
  // The logger has a level of its own.
  return Context.add(Context.make(CurrentLoggers, new Set([forwarder])), MinimumLogLevel, "Debug");
}
