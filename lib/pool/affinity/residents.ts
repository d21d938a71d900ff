import type { Job, Resident } from "../job.ts";
import type { Worker } from "../worker.ts";

/** The state that threads keep for keys, and that which has been lost and not yet been missed. */
export class Residents {
  /** By the numbers that each thread has given them. */
  readonly #byWorker = new Map<Worker, Map<number, { readonly resident: Resident; readonly bucket: number }>>();
  /** By name, the thread that had it. */
  readonly #lost = new Map<string, string>();
  /** The same, by the job that has failed for it. */
  readonly #told = new WeakMap<Job, string>();

  get isEmpty(): boolean {
    return this.#byWorker.size === 0;
  }

  /** The workers that have any. */
  workers(): Array<Worker> {
    return [...this.#byWorker.keys()];
  }

  bucketsOf(worker: Worker): Array<number> {
    return Array.from(this.#byWorker.get(worker)?.values() ?? [], ({ bucket }) => bucket);
  }

  /** The numbers of a worker's residents that one of these jobs is for. */
  wantedBy(worker: Worker, jobs: ReadonlyArray<Job>): Array<number> {
    const names = new Set(jobs.map((job) => job.submission.resident?.name));
    return [...this.#byWorker.get(worker) ?? []].flatMap(([number, it]) => names.has(it.resident.name) ? number : []);
  }

  /** Records that a job's run has left state in its thread. */
  add(worker: Worker, number: number, { submission: { resident, bucket } }: Job): void {
    const own = this.#byWorker.get(worker) ?? this.#byWorker.set(worker, new Map()).get(worker)!;
    own.set(number, { resident: resident!, bucket: bucket! });
    worker.setKept(true);
  }

  remove(worker: Worker, number: number): void {
    const own = this.#byWorker.get(worker);
    if (!own?.delete(number) || own.size > 0) return;
    this.#byWorker.delete(worker);
    worker.setKept(false);
  }

  /** Forgets those of a worker. With `isMissed`, the next job of each must be told. */
  lose(worker: Worker, isMissed: boolean): void {
    for (const { resident } of isMissed ? this.#byWorker.get(worker)!.values() : []) {
      if (resident.lostWith !== undefined) this.#lost.set(resident.name, worker.name);
    }
    this.#byWorker.delete(worker);
    worker.setKept(false);
  }

  /** The error that a job must fail with, as it is the first since its state was lost. */
  takeLoss(job: Job): unknown {
    const { resident } = job.submission;
    const loss = resident === undefined || this.#lost.size === 0 ? undefined : this.#lost.get(resident.name);
    if (loss === undefined) return undefined;
    this.#lost.delete(resident!.name);
    this.#told.set(job, loss);
    return resident!.lostWith?.(loss);
  }

  /** If a job has failed for a loss, the next must too. */
  restoreLoss(job: Job): void {
    const { resident } = job.submission, loss = resident && this.#told.get(job);
    if (loss !== undefined && this.#told.delete(job)) this.#lost.set(resident!.name, loss);
  }
}
