import { Guard } from "../channel/messages/guard.ts";
import type { Carrier, Frame, ToGuard, ToMain } from "../channel/messages/letters.ts";
import { MessageEnd } from "../channel/messages/message_end.ts";
import { endsRun, type Kind } from "../channel/protocol.ts";
import { soon } from "../platform/time/turns.ts";
import { ThreadMain } from "../runner/thread_main.ts";
import { HostRunner, type Layers } from "./host_runner.ts";
import { MessageThread, type Recipient } from "./message_thread.ts";
import type { Thread, ThreadSpec } from "./thread.ts";

/** A thread in name only: it runs its tasks on the host. */
export function startInline(spec: ThreadSpec, layers?: Layers): Thread {
  return new MessageThread((recipient) => new InlineCarrier(spec, recipient, layers), spec.wake);
}

/** Plain calls to a thread's code. Those that could run a handler wait until the pool's decision is complete. */
class InlineCarrier implements Carrier {
  readonly isInstant = true;
  readonly #runner: HostRunner;
  readonly #guard: Guard;
  readonly #end: MessageEnd;
  #runs = 0;
  #isStopped = false;

  constructor(spec: ThreadSpec, recipient: Recipient, layers: Layers | undefined) {
    const runner = this.#runner = new HostRunner(spec.threadData, spec.context, spec.startTimeout, layers);
    const report = (frame: Frame): void => {
      recipient.receive(frame);
      if (!endsRun(frame.kind as Kind)) return;
      this.#guard.stopLooking(frame.first);
      if (--this.#runs === 0 && this.#isStopped) this.stop();
    };
    this.#guard = new Guard(
      (news) => recipient.hear(news),
      (signal) => this.tell({ signal }),
      (forInbox) => this.#end.hear({ forInbox }),
    );
    this.#end = new MessageEnd(report, (memory) => this.#guard.add(memory), (signal) => thread.hear(signal));
    const giveWay = (): Promise<void> => runner.giveWay() ?? Promise.resolve();
    const thread = new ThreadMain(spec, { end: this.#end.end, runner, giveWay, exit: () => recipient.markEnded({}) });
    thread.start();
  }

  send([request]: ReadonlyArray<Frame>): void {
    this.#runs++;
    (this.#runner.giveWay() ?? Promise.resolve()).then(() => this.#end.post(request));
  }

  tell(letter: ToMain): void {
    soon(() => this.#end.hear(letter));
  }

  tellGuard(letter: ToGuard): void {
    this.#guard.obey(letter);
  }

  /** The host cannot stop itself, so the thread ends when its tasks do. */
  stop(): void {
    this.#isStopped = true;
    if (this.#runs === 0) this.tell({ signal: { type: "leave" } });
  }

  close(): void {
    this.#guard.stopLooking();
  }
}
