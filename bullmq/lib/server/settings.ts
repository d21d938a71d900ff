import { optionNames, TaskCodec, Validator } from "@spindle/executor/remote";
import type { QueueOptions, ServerOptions } from "../options.ts";
import { checkQueue, checkTimer, type QueueSettings } from "../settings.ts";

const ACTION = "start server";
const NAMES = optionNames<Omit<ServerOptions, keyof QueueOptions>>({
  tasks: true,
  attempts: true,
  retryDelay: true,
  lockDuration: true,
  keepFinished: true,
  closeTimeout: true,
});

/** Checked {@linkcode ServerOptions}. Durations are in milliseconds. */
export interface ServerSettings extends QueueSettings {
  readonly tasks: ReadonlyMap<string, TaskCodec>;
  readonly attempts: number;
  readonly retryDelay: number;
  readonly lockDuration: number;
  readonly keepFinished: number;
  readonly closeTimeout: number;
}

/** Throws `InvalidConfig`. */
export function checkServer(options: ServerOptions): ServerSettings {
  const check = new Validator(ACTION);
  return {
    ...checkQueue(ACTION, options, NAMES),
    tasks: TaskCodec.byName(check, options.tasks),
    attempts: check.integer("attempts", options.attempts ?? 3, 1),
    retryDelay: checkTimer(check, "retryDelay", options.retryDelay ?? "1 second", 0),
    lockDuration: checkTimer(check, "lockDuration", options.lockDuration ?? "30 seconds", 100),
    keepFinished: checkTimer(check, "keepFinished", options.keepFinished ?? "10 minutes", 1000),
    closeTimeout: check.millis("closeTimeout", options.closeTimeout ?? Infinity),
  };
}

/** Throws `InvalidConfig`. */
export function checkPoolSize(maxSize: number): void {
  if (maxSize < Infinity) return;
  new Validator(ACTION).refuse("maxSize", "be finite, as it limits the jobs that the server takes", maxSize);
}
