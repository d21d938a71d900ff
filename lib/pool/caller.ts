import { Kind, type Message } from "../channel/protocol.ts";
import { nothing } from "../codec/encode.ts";
import { OnDemand } from "../platform/on_demand.ts";
import { Run, type RunChannel } from "../runner/run.ts";
import type { HostRunner } from "../thread/host_runner.ts";
import { Holder } from "./holder.ts";
import type { Job } from "./job.ts";
import type { WorkerSetup } from "./worker.ts";

export const hostRunners: OnDemand<typeof HostRunner> = new OnDemand(() =>
  import("../thread/host_runner.ts").then((module) => module.HostRunner)
);

/** The jobs that run on the host under `callerRuns`, through the same code as in a thread. */
export class Caller extends Holder<Job> {
  /** The thread's name under `callerRuns`. */
  readonly name = "caller";
  readonly #setup: WorkerSetup;
  readonly #runs = new Map<Job, Run>();
  #runner: HostRunner | undefined;
  #isClosing = false;

  constructor(setup: WorkerSetup) {
    super("onCaller");
    this.#setup = setup;
  }

  get thread(): HostRunner | undefined {
    return this.#runner;
  }

  /** Runs a job once the current decision is complete. `send` gets its messages, and last its outcome. */
  run(job: Job, send: (message: Message) => void): void {
    const { settings, context, actions } = this.#setup;
    const channel: RunChannel = {
      threadName: this.name,
      interrupted: false,
      send,
      setLoading: () => true,
      begin: () => send({ kind: Kind.Started, payload: nothing() }),
      takeGrant: () => 0,
      listen() {},
      family: (run) => this.#runner!.subtasks.plant(run, channel, 0, job.flags),
    };
    const run = new Run(channel);
    this.#runs.set(job, run);
    job.moveTo(this);
    actions.later(async () => {
      const Runner = hostRunners.value ?? await hostRunners.load();
      const runner = this.#runner ??= new Runner(settings.threadData, context, settings.startTimeout);
      const outcome = await run.end(await runner.run(job, run));
      this.#runs.delete(job);
      send(outcome);
      if (this.#isClosing) await this.close();
    });
  }

  override disown(job: Job, interrupt: boolean): false {
    const run = this.#runs.get(job);
    if (interrupt && run !== undefined) this.#setup.actions.later(() => run.abort());
    return false;
  }

  override grant(job: Job, elements: number): void {
    this.#runs.get(job)?.grant(elements);
  }

  /** Releases the layers that were built on the host, unless a task still uses them. That task then does. */
  async close(): Promise<void> {
    this.#isClosing = true;
    if (this.#runs.size === 0) await this.#runner?.close();
  }
}
