/** The checks of the options that clients and servers share. Each throws `InvalidConfig`. */
import { optionNames, Validator } from "@spindle/executor/remote";
import type * as Duration from "effect/Duration";
import { type Address, checkAddress } from "./address.ts";
import type { QueueOptions } from "./options.ts";

const DEFAULT_MAX_BYTES = 2 ** 20;
/** Base64 and JSON must still fit in one JavaScript string, and in one of Redis's. */
const MOST_BYTES = 2 ** 28;
const NAMES = optionNames<QueueOptions>({
  queue: true,
  connection: true,
  connectionTimeout: true,
  maxBytes: true,
  storeRedacted: true,
});

/** Checked {@linkcode QueueOptions}. */
export interface QueueSettings {
  readonly queue: string;
  /** The queue's name in Redis keys. In a Cluster it is in braces, which keep all of them on one node. */
  readonly key: string;
  /** The queue's name in messages. */
  readonly label: string;
  readonly address: Address;
  readonly connectionTimeout: number;
  readonly maxBytes: number;
  readonly storeRedacted: boolean;
}

/** Checks the options of `action`, such as "create client", which may have `more` of its own. */
export function checkQueue(action: string, options: QueueOptions, more: ReadonlyArray<string> = []): QueueSettings {
  const check = new Validator(action);
  check.options(options, [...NAMES, ...more]);
  const maxBytes = check.integer("maxBytes", options?.maxBytes ?? DEFAULT_MAX_BYTES, 1);
  if (maxBytes > MOST_BYTES) check.refuse("maxBytes", `be at most ${MOST_BYTES}`, maxBytes);
  const key = checkName(check, "queue", options?.queue), address = checkAddress(action, options.connection);
  return {
    queue: options.queue,
    key: address.kind === "cluster" ? `{${key}}` : key,
    label: JSON.stringify(options.queue),
    address,
    connectionTimeout: checkTimer(check, "connectionTimeout", options.connectionTimeout ?? "10 seconds", 100),
    maxBytes,
    storeRedacted: check.boolean("storeRedacted", options.storeRedacted ?? false),
  };
}

/** Gives the name as it goes into Redis keys, where a colon of its own could reach another queue's. */
export function checkName(check: Validator, setting: string, name: unknown): string {
  if (typeof name === "string" && name !== "" && name.isWellFormed()) return encodeURIComponent(name);
  return check.refuse(setting, "be text that is not empty", name);
}

/** `setTimeout` fires at once above this many milliseconds. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** A duration that a timer will wait for, in whole milliseconds. */
export function checkTimer(check: Validator, setting: string, value: Duration.Input, least: number): number {
  const millis = Math.ceil(check.millis(setting, value));
  if (millis >= least && millis <= LONGEST_TIMEOUT) return millis;
  return check.refuse(setting, `be from ${least} milliseconds to 24 days`, value);
}
