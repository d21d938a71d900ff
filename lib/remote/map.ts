/** `map` and `mapExit` for tasks that run elsewhere. */
import type * as Exit from "effect/Exit";
import type * as Stream from "effect/Stream";
import type { Carrier, Recipient } from "../pool/map/carrier.ts";
import { mapWith } from "../pool/map/mapper.ts";
import type { MapOptions } from "../pool/options.ts";

const DEFAULT_WINDOW = 256;
const GATHER_MILLIS = 10;

/**
 * Reads one input, and gives the function that sends its task. That one calls `settled` once, later,
 * and returns the way to cancel.
 */
export type StartRemotely<In> = (input: In) => (settled: (exit: Exit.Exit<unknown, unknown>) => void) => () => void;

interface RemoteTask {
  readonly send: ReturnType<StartRemotely<unknown>>;
  readonly recipient: Recipient;
  exit: Exit.Exit<unknown, unknown> | undefined;
  cancel?: () => void;
}

/**
 * One task per input, through a bounded window, with the `ordered`, `window` and `key` of a pool's
 * `map`. `values` ends at the first failure; `exits` pairs each input with its exit, and goes on.
 */
export function mapRemotely<In, E, R>(
  inputs: Iterable<In> | Stream.Stream<In, E, R>,
  start: StartRemotely<In>,
  emit: "values" | "exits",
  options?: MapOptions<In>,
): Stream.Stream<unknown, unknown, R> {
  const carrier: Carrier<In, RemoteTask> = {
    gatherMillis: GATHER_MILLIS,
    // These two size the default window, which a remote map does not use.
    parallelism: () => 0,
    weigh: () => 0,
    prepare: (input, recipient) => ({ send: start(input), recipient, exit: undefined }),
    submit: (tasks) => tasks.forEach(send),
    withdraw: (tasks) => tasks.forEach((task) => task.exit ?? task.cancel?.()),
  };
  return mapWith(carrier, { inputs, emit, options: { ...options, window: options?.window ?? DEFAULT_WINDOW } });
}

function send(task: RemoteTask): void {
  task.cancel = task.send((exit) => {
    task.exit = exit;
    task.recipient.settled();
    task.recipient.freed?.();
  });
}
