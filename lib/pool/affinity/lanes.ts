import type { Worker } from "../worker.ts";
import { LaneLine } from "./lane_line.ts";

/** The line of the jobs that `affinity` sends to one worker. */
export interface Lane {
  readonly line: LaneLine;
  /** Absent while the pool has no thread to give it. */
  readonly worker: Worker | undefined;
  readonly buckets: ReadonlySet<number>;
}

interface OwnLane extends Lane {
  worker: Worker | undefined;
  readonly buckets: Set<number>;
}

/** Which lane each bucket of `affinity` values leads to, and which worker serves each lane. */
export class Lanes {
  readonly #all: Array<OwnLane> = [];
  readonly #byBucket = new Map<number, OwnLane>();
  readonly #byWorker = new Map<Worker, OwnLane>();
  readonly #allowWindow: boolean;

  constructor(allowWindow: boolean) {
    this.#allowWindow = allowWindow;
  }

  get all(): ReadonlyArray<Lane> {
    return this.#all;
  }

  ofBucket(bucket: number): Lane | undefined {
    return this.#byBucket.get(bucket);
  }

  ofWorker(worker: Worker): Lane | undefined {
    return this.#all.length === 0 ? undefined : this.#byWorker.get(worker);
  }

  /** Leads a bucket that has no lane to that of a worker, or with none to a lane that waits for one. */
  bind(bucket: number, worker: Worker | undefined): Lane {
    let lane = this.#all.find((lane) => lane.worker === worker);
    if (lane === undefined) {
      this.#all.push(lane = { line: new LaneLine(this.#allowWindow), worker, buckets: new Set() });
      if (worker !== undefined) this.#byWorker.set(worker, lane);
    }
    lane.buckets.add(bucket);
    this.#byBucket.set(bucket, lane);
    return lane;
  }

  /** No job of the bucket may be in its lane. */
  unbind(bucket: number): void {
    this.#byBucket.get(bucket)?.buckets.delete(bucket);
    this.#byBucket.delete(bucket);
  }

  /** Gives a lane to a worker that has none. */
  handOver(lane: Lane, worker: Worker): void {
    const own = lane as OwnLane;
    this.#byWorker.delete(own.worker!);
    this.#byWorker.set(own.worker = worker, own);
  }

  /** Forgets a lane that is empty. */
  dissolve(lane: Lane): void {
    for (const bucket of lane.buckets) this.#byBucket.delete(bucket);
    this.#byWorker.delete(lane.worker!);
    this.#all.splice(this.#all.indexOf(lane as OwnLane), 1);
  }
}
