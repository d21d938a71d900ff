import { Kind, type Message, Topic } from "../channel/protocol.ts";
import { encodeQuestion } from "../codec/encode.ts";
import { startProfiler } from "../platform/threads/inspecting.ts";
import { summary } from "./outcome.ts";

interface Home {
  setLoading(loading: boolean): boolean;
  send(slot: number, message: Message): void;
}

/** The CPU profiles that a thread is taking of itself, by the host's numbers. */
export class Profiles {
  readonly #thread: Home;
  readonly #stops = new Map<number, () => Promise<object>>();

  constructor(thread: Home) {
    this.#thread = thread;
  }

  start(id: number): void {
    // It loads a `node:` module, during which the thread must not be stopped.
    if (!this.#thread.setLoading(true)) return;
    try {
      this.#stops.set(id, startProfiler());
    } catch (error) {
      this.#stops.set(id, () => Promise.reject(error));
    }
    this.#thread.setLoading(false);
  }

  /** Ends one, or by default all, and sends what it has found. */
  async stop(only?: number): Promise<void> {
    for (const [id, stop] of this.#stops) {
      if (id !== (only ?? id) || !this.#stops.delete(id)) continue;
      const content = await stop().then((it) => JSON.stringify(it), (error) => ({ error: summary(error) }));
      this.#thread.send(0, { kind: Kind.Ask, payload: encodeQuestion(id, Topic.Profile, content, undefined) });
    }
  }
}
