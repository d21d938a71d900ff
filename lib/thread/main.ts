/** The program that each thread runs. Importing it does nothing; a thread calls {@linkcode main}. */
import process from "node:process";
import { type Parcel, Payload } from "../channel/codec/payload.ts";
import type { Wiring } from "../channel/host_end.ts";
import { Kind, type Message, type Signal } from "../channel/protocol.ts";
import { ThreadEnd } from "../channel/thread_end.ts";
import { FLOWING_MILLIS, nextTurn, Spinner, startTurn, turnIsOver } from "../channel/waiting.ts";
import { Execution, type Outlet } from "./execution.ts";
import { fault, nothing, summary } from "./outcome.ts";
import { Runner } from "./runner.ts";
import { becomeStoppable } from "./stoppable.ts";
import { importModule } from "./top_level.ts";

/** Where threads find this module. A URL built from a relative path would be lost to bundling and caching. */
export const MAIN_URL: string = import.meta.url;

/** What a thread is started with. */
export interface Boot {
  readonly name: string;
  readonly wiring: Wiring;
  /** Carries signals. Its closing is the one true sign that the thread has ended. */
  readonly lifeline: MessagePort;
  readonly threadData: Parcel;
  /** After this many tasks the thread claims no more. */
  readonly taskLimit: number;
}

/** Serves a pool until told to leave. */
export async function main(boot: Boot): Promise<void> {
  const thread = new ThreadMain(boot);
  await becomeStoppable(thread.mailbox);
  await thread.serve();
}

class ThreadMain implements Outlet {
  readonly threadName: string;
  readonly mailbox: ThreadEnd["mailbox"];
  readonly #end: ThreadEnd;
  readonly #runner: Runner;
  readonly #lifeline: MessagePort;
  #tasksLeft: number;
  #execution: Execution | undefined;
  #exiting = false;

  constructor({ name, wiring, lifeline, threadData, taskLimit }: Boot) {
    this.threadName = name;
    this.#end = new ThreadEnd(wiring);
    this.mailbox = this.#end.mailbox;
    const isIdle = (): boolean => this.#execution!.hasEnded;
    this.#runner = new Runner(Payload.fromParcel(threadData), (address) => importModule(address, isIdle));
    this.#tasksLeft = taskLimit;
    this.#lifeline = lifeline;
    // Caught here, an error keeps its stack and stays off stderr.
    process.on("uncaughtException", (error) => this.#crash(error));
    process.on("unhandledRejection", (error) => this.#crash(error));
    // The listener also keeps this thread alive, which a pending `Atomics.waitAsync` does not.
    lifeline.onmessage = ({ data }) => this.#onSignal(data);
  }

  get interrupted(): boolean {
    return this.mailbox.interrupted;
  }

  send(message: Message): void {
    if (!this.#exiting && !this.mailbox.condemned) this.#end.send(message);
  }

  setLoading(loading: boolean): boolean {
    return this.mailbox.setLoading(loading);
  }

  begin(): void {
    this.mailbox.begin();
  }

  async serve(): Promise<void> {
    const mailbox = this.mailbox, spinner = new Spinner(), isPosted = (): boolean => mailbox.posted;
    this.send({ kind: Kind.Ready, payload: nothing() });
    let active = false, flowing = false, now = performance.now();
    for (;;) {
      if (!active) {
        const parkedAt = now;
        if (!(flowing && spinner.spin(isPosted))) { while (!mailbox.posted) await mailbox.sleep(); }
        now = performance.now();
        flowing = now - parkedAt < FLOWING_MILLIS;
        if (!flowing) startTurn(now); // The event loop has had all that time.
        this.#end.take();
      }
      if (turnIsOver(now)) {
        await new Promise<void>(nextTurn);
        now = performance.now();
      }
      if (this.#exiting) return;

      const began = now, execution = this.#execution = new Execution(this);
      let outcome = this.#runner.run(this.#end, execution);
      if (outcome instanceof Promise) outcome = await outcome;
      execution.end();
      if (this.#exiting) return;
      now = performance.now();
      const next = this.#end.finish(outcome, began, now, --this.#tasksLeft > 0);
      // Exiting while the host's stop is under way can freeze the thread. With no listener left, it ends by itself.
      if (next === "condemned") return this.#lifeline.close();
      active = next === "claimed";
      // A thread that has emptied the window is ahead of the host, and spinning would only take the host's core.
      if (active) flowing = false;
    }
  }

  #onSignal(signal: Signal): void {
    if (signal.type === "leave") {
      this.mailbox.answer("leave");
      this.#runner.close().finally(() => this.#exit());
    } else if (signal.type === "grant") {
      if (signal.ticket === this.mailbox.ticket) this.#execution?.grant(signal.elements);
    } else if (this.mailbox.interrupted) {
      this.mailbox.answer("interrupt");
      this.#execution?.abort();
    }
  }

  #crash(error: unknown): void {
    if (this.mailbox.condemned) return; // The host is ending this thread already.
    this.send(fault(Kind.Crashed, summary(error), error));
    this.#exit();
  }

  /** Ends this thread only. It may return before the thread stops, so `#exiting` keeps it quiet meanwhile. */
  #exit(): void {
    if (this.#exiting) return;
    this.#exiting = true;
    process.exit();
  }
}
