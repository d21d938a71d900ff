/** `map` and `mapExit` for tasks that run elsewhere. */
import type * as Exit from "effect/Exit";
import type * as Stream from "effect/Stream";
import { type MapOptions, mapWith } from "../calls/map/mapper.ts";
import type { MapTarget } from "../calls/map/target.ts";
import { inputsOf, toStream } from "../calls/streams.ts";

const DEFAULT_WINDOW = 256;
const GATHER_MILLIS = 10;

/**
 * Reads one input, and gives the function that sends its task. That one calls `settled` once, later,
 * and returns the way to cancel.
 */
export type StartRemotely<In> = (input: In) => (settled: (exit: Exit.Exit<unknown, unknown>) => void) => () => void;

interface RemoteTask {
  readonly send: ReturnType<StartRemotely<unknown>>;
  readonly owner: { settled(): void };
  /** Whether it does is beyond this machine to know. */
  readonly mayBeRunning: false;
  plainExit: Exit.Exit<unknown, unknown> | undefined;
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
  const target: MapTarget<In, RemoteTask> = {
    gatherMillis: GATHER_MILLIS,
    // These size the default window, which a remote map does not use.
    parallelism: () => 0,
    weigh: () => 0,
    prepare: (input, owner) => ({ send: start(input), owner, mayBeRunning: false, plainExit: undefined }),
    submit: (tasks) => tasks.forEach(send),
    holdBack: () => [],
    cancel: (tasks) => tasks.forEach((task) => task.plainExit ?? task.cancel?.()),
  };
  const window = options?.window ?? DEFAULT_WINDOW;
  return toStream(mapWith(target, { inputs: inputsOf(inputs), emit, options: { ...options, window } }));
}

function send(task: RemoteTask): void {
  task.cancel = task.send((exit) => {
    task.plainExit = exit;
    task.owner.settled();
  });
}
