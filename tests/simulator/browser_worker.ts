// A browser's Worker, simulated. Like `SimulatedThread`, it runs the library's own code.
import { BrowserWorker } from "../../lib/runner/browser.ts";
import { makeRunner, type Troubles } from "./thread.ts";
import { world } from "./world.ts";

type Listeners = Record<string, (event: object) => void>;

const event = (fields: object) => ({ ...fields, preventDefault() {} });

export class SimulatedWorker {
  readonly actor;
  readonly #ofHost: Listeners = {};
  readonly #ofScope: Listeners = {};
  #isTerminated = false;
  #hasStarted = false;
  wasStopped = false;
  hasFailed = false;

  constructor(name: string, troubles: Troubles) {
    const { random } = world, fails = random.chance(troubles.failsToStart);
    const scope = {
      addEventListener: (type: string, listener: Listeners[string]) => this.#ofScope[type] = listener,
      postMessage: (data: unknown) => this.#toHost("message", { data }),
      close: () => this.actor.isDead = true,
    };
    const serve = () =>
      new BrowserWorker(scope, ({ threadData }) => (this.#hasStarted = true, makeRunner(threadData, troubles)));
    this.actor = world.addActor(name);
    this.actor.busyUntil = random.chance(troubles.neverStarts) ? Infinity : world.time + random.next() * 8;
    this.actor.post(() => fails ? (scope.close(), this.#toHost("error", { message: "no start" })) : serve());
  }

  addEventListener(type: string, listener: Listeners[string]) {
    this.#ofHost[type] = listener;
  }

  postMessage(data: unknown) {
    this.actor.post(() => this.#ofScope.message({ data }));
  }

  terminate() {
    this.wasStopped ||= !this.actor.isDead;
    this.#isTerminated = this.actor.isDead = true;
  }

  crash() {
    this.hasFailed = true;
    this.#ofScope.error(event({ error: new Error("crash") }));
  }

  /** A Worker cannot end with no last word, unless its page does. */
  kill() {
    if (this.#hasStarted) this.actor.post(() => this.crash());
  }

  /** As in Chromium, what is on its way is lost once the Worker has been terminated. */
  #toHost(type: string, fields: object) {
    if (!this.actor.isDead || type === "error") {
      world.host.post(() => this.#isTerminated || this.#ofHost[type](event(fields)));
    }
  }
}
