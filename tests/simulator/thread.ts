// A simulated Worker. It runs the library's own thread, on an event loop of the simulator's.
import { memoryEnd } from "../../lib/channel/memory/memory_end.ts";
import { Spinner } from "../../lib/channel/spinner.ts";
import { Payload, type PortPayload } from "../../lib/codec/payload.ts";
import type { SpawnOptions } from "../../lib/platform/threads/spawn.ts";
import { EffectRunner } from "../../lib/runner/effect_runner.ts";
import type { ThreadStart } from "../../lib/runner/main.ts";
import { Runner } from "../../lib/runner/runner.ts";
import { ThreadMain } from "../../lib/runner/thread_main.ts";
import type { Port } from "./runtime.ts";
import { world } from "./world.ts";

// Nobody else runs while an actor spins.
Spinner.prototype.spin = (ready) => ready();

/** How likely each thread is to meet each trouble. */
export type Troubles = Record<"failsToStart" | "neverStarts" | "failsToLoad" | "missesStop", number>;

const pause = (most: number) => new Promise<void>((resolve) => world.after(world.random.next() * most, resolve));

export function makeRunner(threadData: PortPayload, { failsToLoad }: Troubles) {
  const load = async () => {
    await pause(3);
    if (world.random.chance(failsToLoad)) throw new Error("no module");
  };
  return new Runner(Payload.fromPort(threadData), load, () => pause(3).then(() => ({ EffectRunner })));
}

export class SimulatedThread {
  readonly actor;
  readonly #start: ThreadStart;
  readonly #troubles: Troubles;
  #main: ThreadMain | undefined;
  /** True once the pool has tried to stop it. */
  wasStopped = false;
  /** True if it has crashed or been killed. */
  hasFailed = false;

  constructor({ name, data, onError }: SpawnOptions, troubles: Troubles) {
    const { random } = world, failure = random.chance(troubles.failsToStart) ? new Error("no start") : undefined;
    if (failure && random.chance(0.5)) throw failure;
    this.actor = world.addActor(name);
    this.#start = data as ThreadStart;
    this.#troubles = troubles;
    (this.#start.signals as unknown as Port).onClosedHere = () => this.actor.isDead = true;
    this.actor.busyUntil = random.chance(troubles.neverStarts) ? Infinity : world.time + random.next() * 8;
    this.actor.post(() => failure ? (this.die(), world.host.post(() => onError(failure))) : this.#serve());
  }

  get isServing() {
    return this.#main !== undefined && !this.actor.isDead;
  }

  terminate() {
    this.wasStopped = true;
    if (!world.random.chance(this.#troubles.missesStop)) this.die();
  }

  /** As for an uncaught error. */
  crash() {
    this.hasFailed = true;
    this.#main!.crash(new Error("crash"));
  }

  /** With no last word, as when it runs out of memory. */
  kill() {
    this.hasFailed = true;
    this.die();
  }

  die() {
    world.note(`${this.actor.name} ends`);
    this.#start.signals.close();
  }

  #serve() {
    const { threadData, connection, signals } = this.#start;
    const runner = makeRunner(threadData, this.#troubles), end = memoryEnd(connection);
    this.#main = new ThreadMain(this.#start, { end, runner, exit: () => this.die(), giveUp: () => signals.close() });
    signals.onmessage = ({ data }) => this.#main!.hear(data);
    this.#main.start();
  }
}
