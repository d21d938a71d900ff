import type { Job } from "../job.ts";
import type { Lane } from "./lanes.ts";
import type { Parts } from "../parts.ts";
import type { Worker } from "../worker.ts";

/** Chooses the thread for each bucket of `affinity` values. Call it only within a decision. */
export class Affinity {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The lane of a bucket. One that is new goes to the thread that has the fewest, which may be started for it. */
  laneOf(bucket: number): Lane {
    const { lanes } = this.#parts.backlog;
    return lanes.ofBucket(bucket) ?? lanes.bind(bucket, this.#choose());
  }

  /** Finds threads for the lanes that have lost theirs. */
  rehome(): void {
    const { backlog: { lanes }, workers } = this.#parts;
    if (lanes.all.length === 0) return;
    const isLost = ({ worker }: Lane): boolean => worker === undefined || !workers.usable.has(worker);
    if (!lanes.all.some(isLost)) return;
    for (const lane of lanes.all.filter(isLost)) {
      const worker = lane.line.isEmpty ? undefined : workers.addWorker("affinity");
      if (worker !== undefined) lanes.handOver(lane, worker);
      else if (lane.line.isEmpty || workers.usable.size > 0) this.#move(lane, () => lanes.dissolve(lane));
    }
  }

  /** After `coreSize` has grown, takes buckets from the threads that have more than their share. */
  spread(): void {
    const { backlog: { lanes }, settings } = this.#parts;
    const share = Math.ceil(lanes.bucketCount / settings.current.coreSize);
    for (const lane of lanes.all.filter(({ buckets }) => buckets.size > share)) {
      this.#move(lane, () => {
        // A bucket that has a job under way stays, or its next could start first, or run beside it.
        const { worker, line } = lane, underWay = [worker?.slots.jobs() ?? [], worker?.pinned ?? [], line.jobs()];
        const staying = new Set(underWay.flat().map((job) => job.submission.bucket));
        for (const bucket of [...lane.buckets].reverse()) {
          if (lane.buckets.size > share && !staying.has(bucket)) lanes.unbind(bucket);
        }
      });
    }
  }

  /** Takes a lane's jobs out, lets `unbind` change where their buckets lead, and lines them up again in order. */
  #move({ line }: Lane, unbind: () => void): void {
    const { backlog } = this.#parts, jobs = backlog.takeBackAll([...line.jobs(), ...line.waiters()]);
    unbind();
    for (const job of jobs) this.#lineUp(job);
  }

  #lineUp(job: Job): void {
    const { line, worker } = this.laneOf(job.submission.bucket!);
    if (job.state === "waiting") line.waitForRoom(job);
    else line.offer(job);
    // It may be older than those that the thread could claim.
    worker?.recall();
  }

  #choose(): Worker | undefined {
    const { backlog: { lanes }, workers } = this.#parts;
    const load = (worker: Worker): number =>
      (lanes.ofWorker(worker)?.buckets.size ?? 0) + (worker.state === "idle" ? 0 : 0.5);
    let best: Worker | undefined;
    for (const worker of workers.reliable()) if (best === undefined || load(worker) < load(best)) best = worker;
    return best !== undefined && load(best) === 0 ? best : workers.addWorker("affinity") ?? best;
  }
}
