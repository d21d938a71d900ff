/**
 * Where a job that has not settled is.
 *
 * - `new`: not submitted, or taken back by its submitter. `deciding`: a custom rejection policy is running.
 * - `waiting`: for room in the queue.
 * - `queued`: in a line, and perhaps in its window, where a thread may have claimed it and not yet said so.
 * - `pinned`: reserved for one thread, which is starting or busy. `forked`: a subtask that waits for a thread.
 * - `running`: in a thread's slot, which may not have begun it. `onCaller`: running on the host.
 */
export type Place = "new" | "deciding" | "waiting" | "queued" | "pinned" | "forked" | "running" | "onCaller";

/** The places that a job may move to from each. It can settle in any of them. */
const MOVES: Record<Place, ReadonlyArray<Place>> = {
  new: ["deciding", "waiting", "queued", "pinned", "forked", "running", "onCaller"],
  deciding: ["new"],
  waiting: ["new", "waiting", "queued", "pinned", "running"],
  queued: ["new", "queued", "pinned", "forked", "running"],
  pinned: ["queued", "pinned", "forked", "running"],
  forked: ["queued", "running"],
  // Only if the thread has not begun it.
  running: ["queued", "pinned", "forked"],
  onCaller: [],
};

const PLACES = Object.keys(MOVES);
const bitOf = (place: Place): number => 1 << PLACES.indexOf(place);

/** Whatever has a job. The job knows its holder, so that nothing has to search for it. */
export class Holder<Job> {
  readonly place: Place;
  /** The bit of its place, and those of the places that a job may move to. */
  readonly bit: number;
  readonly moves: number;
  readonly #release: ((job: Job) => unknown) | undefined;

  /** `release` is told of a job that is taken back. */
  constructor(place: Place, release?: (job: Job) => unknown) {
    this.place = place;
    this.bit = bitOf(place);
    this.moves = MOVES[place].reduce((bits, next) => bits | bitOf(next), 0);
    this.#release = release;
  }

  /** Throws unless a job may move from here to `next`. */
  checkMove(next: Holder<Job>): void {
    if ((this.moves & next.bit) === 0) throw new Error(`A job cannot move from ${this.place} to ${next.place}`);
  }

  /** Gives the job up. False if that is too late, as a thread has it. */
  takeBack(job: Job): boolean {
    this.#release?.(job);
    return this.place !== "running" && this.place !== "onCaller";
  }

  /**
   * For a job that could not be taken back, and is about to settle. With `interrupt`, its handler is told to stop.
   * True if the handler will never be called.
   */
  disown(_job: Job, _interrupt: boolean): boolean {
    return false;
  }

  /** Lets a streaming job that runs here send more elements. */
  grant(_job: Job, _elements: number): void {}
}
