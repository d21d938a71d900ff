import type { RunRecord } from "../../pool/telemetry.ts";

/** With more, the shorter half is left out. The JSON then stays under 20 MB. */
const MOST_SLICES = 100_000;

/** A pool's runs and the size of its queue, as Chrome's trace events. Times are the host's, in milliseconds. */
export class Timeline {
  readonly #pool: string;
  readonly #start: number;
  readonly #queue: Array<object> = [];
  #runs: Array<RunRecord & { readonly isUnfinished?: true }> = [];
  /** Runs no longer than this are left out. */
  #shortest = -1;
  #leftOut = 0;

  constructor(pool: string, start: number) {
    this.#pool = pool;
    this.#start = start;
  }

  readonly add = (run: RunRecord): void => {
    if (run.runningMillis <= this.#shortest) return void this.#leftOut++;
    if (this.#runs.push(run) < MOST_SLICES) return;
    this.#shortest = Float64Array.from(this.#runs, (run) => run.runningMillis).sort()[MOST_SLICES / 2];
    this.#runs = this.#runs.filter((run) => run.runningMillis > this.#shortest);
    this.#leftOut += MOST_SLICES - this.#runs.length;
  };

  noteQueue(time: number, tasks: number): void {
    this.#queue.push({ name: "queue", ph: "C", pid: 1, ts: this.#microsAt(time), args: { tasks } });
  }

  /** `threads` get a track even if they ran nothing. A thread that held several tasks gets one for each slot. */
  events(unfinished: ReadonlyArray<RunRecord>, threads: Iterable<string>): Array<object> {
    const tracks = new Map(Array.from(threads, (thread, i) => [thread, i + 1]));
    const slices = [...this.#runs, ...unfinished.map((run) => ({ ...run, isUnfinished: true }))].map((run) => {
      const { name, thread, slot, began, runningMillis, waitedMillis, isUnfinished } = run;
      const track = slot === 0 ? thread : `${thread}, slot ${slot + 1}`, ts = this.#microsAt(began);
      const tid = tracks.get(track) ?? tracks.set(track, tracks.size + 1).size;
      const args = { waitedMillis: Number(waitedMillis.toFixed(3)), ...isUnfinished && { isUnfinished } };
      return { name, cat: "task", ph: "X", pid: 1, tid, ts, dur: this.#microsAt(began + runningMillis) - ts, args };
    });
    const omitted = this.#leftOut === 0
      ? ""
      : ` (without ${this.#leftOut} tasks of up to ${this.#shortest.toPrecision(2)} ms)`;
    return [
      { name: "process_name", ph: "M", pid: 1, args: { name: this.#pool + omitted } },
      ...Array.from(tracks, ([name, tid]) => ({ name: "thread_name", ph: "M", pid: 1, tid, args: { name } })),
      ...slices,
      ...this.#queue,
    ];
  }

  /** A run that began earlier is cut off. */
  #microsAt(time: number): number {
    return Math.max(0, Math.floor(1000 * (time - this.#start)));
  }
}
