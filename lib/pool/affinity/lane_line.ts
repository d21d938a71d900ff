import type { Job } from "../job.ts";
import { Line } from "../line.ts";

/** The line of a lane. A job whose resident is in use is set aside, so that the jobs behind it can go on. */
export class LaneLine extends Line {
  /** By resident. */
  readonly #aside = new Map<string, Line>();
  #hasHadResidents = false;

  /** True if a thread that holds several jobs must leave it to the host which comes next. */
  get hasHadResidents(): boolean {
    return this.#hasHadResidents;
  }

  override get size(): number {
    let size = super.size;
    if (this.#aside.size > 0) { for (const line of this.#aside.values()) size += line.size; }
    return size;
  }

  override get hasAhead(): boolean {
    return super.hasAhead || this.size > super.size;
  }

  override get head(): Job | undefined {
    return this.#aside.size === 0 ? super.head : this.#oldest([...this.#aside.values()]);
  }

  override jobs(): Array<Job> {
    if (this.size === super.size) return super.jobs();
    return [super.jobs(), ...Array.from(this.#aside.values(), (line) => line.jobs())].flat().sort((a, b) =>
      a.order - b.order
    );
  }

  markResident(): void {
    this.#hasHadResidents = true;
  }

  /** The jobs that have been set aside for a running one. */
  behind({ submission: { resident } }: Job): Array<Job> {
    return (resident && this.#aside.get(resident.name)?.jobs()) ?? [];
  }

  /** The first job that may run beside these. */
  headBeside(running: () => ReadonlyArray<Job>): Job | undefined {
    if (!this.#hasHadResidents) return super.head;
    const inUse = new Set(running().map((job) => job.submission.resident?.name));
    const mustWait = ({ order, submission: { resident } }: Job): boolean =>
      resident !== undefined &&
      (inUse.has(resident.name) || (this.#aside.get(resident.name)?.head?.order ?? order) < order);
    for (let job; super.head !== undefined && mustWait(super.head) && (job = super.poll()) !== undefined;) {
      if (!mustWait(job)) {
        this.putBack(job); // The thread had claimed the one before it.
        break;
      }
      const { name } = job.submission.resident!;
      (this.#aside.get(name) ?? this.#aside.set(name, new Line(false)).get(name)!).offer(job);
    }
    for (const [name, line] of this.#aside) if (line.size === 0) this.#aside.delete(name);
    return this.#oldest([...this.#aside].flatMap(([name, line]) => inUse.has(name) ? [] : [line]));
  }

  /** Removes the job that `head` or `headBeside` has given, or the next if a thread has claimed that. */
  take(head: Job): Job | undefined {
    return head.holder === this ? super.poll() : (head.holder as Line).poll();
  }

  override evict(newcomer: Job): Job | undefined {
    const { head } = this;
    return head?.holder === this || head === undefined ? super.evict(newcomer) : this.take(head);
  }

  #oldest(aside: ReadonlyArray<Line>): Job | undefined {
    let oldest = super.head;
    for (const { head } of aside) if (head !== undefined && head.order < (oldest?.order ?? Infinity)) oldest = head;
    return oldest;
  }
}
