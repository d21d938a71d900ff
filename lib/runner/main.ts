/** The program that each thread runs. Importing it does nothing; a thread calls {@linkcode main}. */
import process from "node:process";
import { setImmediate } from "node:timers";
import type { ThreadMailbox } from "../channel/mailbox.ts";
import { type Connection, Kind, type Message, type Signal } from "../channel/protocol.ts";
import { FLOWING_MILLIS, Spinner } from "../channel/spinner.ts";
import { ThreadEnd } from "../channel/thread_end.ts";
import { nothing } from "../codec/encode.ts";
import { Payload, type PortPayload } from "../codec/payload.ts";
import { now, TURN_MILLIS } from "../platform/clock.ts";
import { checkBeforeNativeCalls, holdWebLock } from "../platform/stoppable.ts";
import { deferToHost } from "../platform/thread_process.ts";
import { fault, interrupted, summary } from "./outcome.ts";
import { Run, type RunChannel } from "./run.ts";
import { Runner } from "./runner.ts";
import { importModule } from "./top_level.ts";

/** Where threads find this module. A URL built from a relative path would be lost to bundling and caching. */
export const MAIN_URL: string = import.meta.url;

/** Long enough for a stop that is on its way to arrive. */
const STANDSTILL_MILLIS = 50;
/** How long a thread keeps its event loop still for another task with a large input. */
const STANDBY_MILLIS = 2;

/** What a thread is started with. */
export interface ThreadStart {
  readonly name: string;
  readonly connection: Connection;
  /** Carries signals to the thread's event loop. It closes when the thread ends. */
  readonly signals: MessagePort;
  readonly threadData: PortPayload;
  /** After this many tasks the thread claims no more. */
  readonly taskLimit: number;
  readonly argv: ReadonlyArray<string>;
}

/** Serves a pool until told to leave. */
export async function main(start: ThreadStart): Promise<void> {
  deferToHost(start.argv);
  const thread = new ThreadMain(start);
  await holdWebLock();
  await thread.serve();
}

type Next = "claimed" | "parked" | "condemned" | "exiting";

class ThreadMain implements RunChannel {
  readonly threadName: string;
  readonly #end: ThreadEnd;
  readonly #mailbox: ThreadMailbox;
  readonly #runner: Runner;
  readonly #signals: MessagePort;
  #tasksLeft: number;
  #run: Run | undefined;
  /** The id of the last task, if it began and had a large input. */
  #largeTask: number | undefined;
  /** The latest reading of the clock. One serves as a run's end and as the next one's start. */
  #time = now();
  /** `process.exit` runs listeners, and may return before the thread stops. */
  #life: "serving" | "exiting" | "exited" = "serving";

  constructor({ name, connection, signals, threadData, taskLimit }: ThreadStart) {
    this.threadName = name;
    this.#end = new ThreadEnd(connection);
    this.#mailbox = this.#end.mailbox;
    this.#runner = new Runner(Payload.fromPort(threadData), (address) => importModule(address, () => !this.#run));
    this.#tasksLeft = taskLimit;
    this.#signals = signals;
    // Caught here, an error keeps its stack and stays off stderr.
    process.on("uncaughtException", (error) => this.#crash(error));
    process.on("unhandledRejection", (error) => this.#crash(error));
    // The listener also keeps this thread alive, which a pending `Atomics.waitAsync` does not.
    signals.onmessage = ({ data }) => this.#onSignal(data);
    checkBeforeNativeCalls(() => this.#endIfCondemned());
  }

  get interrupted(): boolean {
    return this.#mailbox.interrupted;
  }

  send(message: Message): void {
    if (this.#life === "serving" && !this.#mailbox.condemned) this.#end.send(message);
  }

  setLoading(loading: boolean): boolean {
    return this.#mailbox.setLoading(loading);
  }

  begin(): void {
    this.#mailbox.begin();
    this.#largeTask = this.#end.largeTask;
  }

  listen(): void {
    this.#mailbox.listen();
  }

  async serve(): Promise<void> {
    const mailbox = this.#mailbox, spinner = new Spinner(), isPosted = (): boolean => mailbox.posted;
    const giveWay = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));
    this.send({ kind: Kind.Ready, payload: nothing() });
    let next: Next | Promise<Next> = "parked", flowing = false, turnStarted = 0;
    while (next === "parked" || next === "claimed") {
      let isCommitted = false;
      // A thread that has emptied the window is ahead of the host, and spinning would only take the host's core.
      if (next === "claimed") flowing = false;
      else {
        const parkedAt = this.#time, largeTask = this.#largeTask;
        // Large inputs tend to come in runs, and the host can send the next without waiting to be asked.
        if (largeTask !== undefined) {
          if (parkedAt - turnStarted > TURN_MILLIS) turnStarted = await giveWay().then(now);
          mailbox.standBy(largeTask);
        }
        const wasPosted = flowing && spinner.spin(isPosted);
        if (largeTask !== undefined) isCommitted = mailbox.awaitCommit(STANDBY_MILLIS);
        const sleeps = !wasPosted && !mailbox.posted;
        if (sleeps) { do await mailbox.sleep(); while (!mailbox.posted); }
        this.#time = now();
        flowing = this.#time - parkedAt < FLOWING_MILLIS;
        if (sleeps && !flowing) turnStarted = this.#time; // The event loop has had all that time.
        this.#end.take();
      }
      if (this.#time - turnStarted > TURN_MILLIS && !isCommitted) {
        await giveWay();
        turnStarted = this.#time = now();
      }
      next = this.#runTask();
      if (typeof next !== "string") next = await next;
    }
    // Exiting while the host's stop is under way can freeze the thread. With no listener left, it ends by itself.
    if (next === "condemned") this.#signals.close();
  }

  /** A method of its own, since the variables of `serve` would keep the last result while the thread idles. */
  #runTask(): Next | Promise<Next> {
    if (this.#life !== "serving") return "exiting";
    this.#largeTask = undefined;
    if (!this.#mailbox.accept()) return this.#finish(interrupted());
    const outcome = this.#runner.run(this.#end, this.#run = new Run(this));
    return outcome instanceof Promise ? outcome.then(this.#finish) : this.#finish(outcome);
  }

  readonly #finish = (outcome: Message): Next => {
    const began = this.#time, wasAccepted = this.#run !== undefined;
    this.#run?.end();
    this.#run = undefined;
    if (this.#life !== "serving") return "exiting";
    // A task that goes back to the host may have to start before those in the window.
    const mayClaim = wasAccepted && --this.#tasksLeft > 0 && outcome.kind !== Kind.StillNotLoaded;
    return this.#end.finish(outcome, began, this.#time = now(), mayClaim);
  };

  #onSignal(signal: Signal): void {
    if (signal.type === "leave") {
      this.#mailbox.answer("leave");
      this.#runner.close().finally(() => this.#exit());
    } else if (signal.type === "forget") this.#end.forget(signal.sharedInput);
    else if (signal.type === "grant") {
      if (signal.run === this.#mailbox.run) this.#run?.grant(signal.elements);
    } else if (this.#mailbox.interrupted) {
      this.#mailbox.answer("interrupt");
      this.#run?.abort();
    }
  }

  #endIfCondemned(): void {
    if (!this.#mailbox.condemned || this.#life === "exiting") return;
    if (this.#mailbox.claimEnding()) this.#exit();
    this.#mailbox.standStill(STANDSTILL_MILLIS);
    // The thread's one stop was swallowed after all. Unwind the task instead.
    throw new Error("The thread is being stopped");
  }

  #crash(error: unknown): void {
    if (this.#mailbox.condemned) return; // The host is ending this thread already.
    this.send(fault(Kind.Crashed, summary(error), error));
    this.#exit();
  }

  /** Ends this thread only. */
  #exit(): void {
    if (this.#life !== "serving") return;
    this.#life = "exiting";
    process.exit();
    this.#life = "exited";
  }
}
