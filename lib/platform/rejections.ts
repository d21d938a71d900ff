import process from "node:process";
import { setImmediate } from "node:timers";

const EVENT = "unhandledRejection";

/** Lets the process live through unhandled rejections of one kind, for as long as somebody holds this. */
export class HarmlessRejections {
  readonly #isHarmless: (reason: unknown) => boolean;
  #holders = 0;

  constructor(isHarmless: (reason: unknown) => boolean) {
    this.#isHarmless = isHarmless;
  }

  hold(): void {
    if (this.#holders++ === 0) this.#update();
  }

  release(): void {
    if (--this.#holders === 0) this.#update();
  }

  /** It comes first, while the program's own `once` listeners can still be counted. */
  readonly #update = (): void => {
    process.off(EVENT, this.#listener);
    if (this.#holders > 0) process.prependListener(EVENT, this.#listener);
  };

  /** A listener takes every rejection. So for any other this steps aside, and has the runtime meet it again. */
  readonly #listener = (reason: unknown): void => {
    if (this.#isHarmless(reason) || process.listenerCount(EVENT) > 1) return;
    process.off(EVENT, this.#listener);
    Promise.reject(reason);
    setImmediate(this.#update);
  };
}
