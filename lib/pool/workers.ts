import { type Address, addressOf, revisionOf } from "../definition.ts";
import type { Ctl } from "../lifecycle/ctl.ts";
import { BackOff } from "../platform/time/back_off.ts";
import type { Thread } from "../thread/thread.ts";
import type { Backlog } from "./backlog.ts";
import { type Need, sizeFor } from "./growth.ts";
import type { Changeable } from "./settings.ts";
import { type Leaving, Worker, type WorkerSetup } from "./worker.ts";

const LONGEST_BACK_OFF_MILLIS = 2000;
/** Each new try at a module costs a thread, with the state that other modules had in it. */
const LONGEST_LOAD_BACK_OFF_MILLIS = 30_000;

const hasSlotParked = (worker: Worker): boolean => worker.slots.jobCount > 0 && worker.isParked;

/** A pool's workers: which there are, which idle, and which count. Nothing else changes the ctl's count of threads. */
export class Workers {
  readonly #ctl: Ctl;
  readonly #backlog: Backlog;
  readonly #setup: WorkerSetup;
  /** Every worker whose fiber has work left, those that are leaving too. */
  readonly #all: Array<Worker> = [];
  readonly #counted = new Set<Worker>();
  /** The most recently idle is last and gets work first, so that a trickle lets the others expire. */
  readonly #idle: Array<Worker> = [];
  /** Those that have been given a job, and have yet to be sent it. */
  readonly #unsent: Array<Worker> = [];
  readonly #starts = new BackOff(LONGEST_BACK_OFF_MILLIS);
  /** By URL, the modules that have failed to load. */
  readonly #loads = new Map<string, BackOff>();
  /** Abandoned threads that are still running, and how many of them still take up a place in the pool. */
  readonly #abandoned = { running: 0, counted: 0 };
  /** The tasks that this pool's threads are told of, by id. */
  readonly #addresses: Array<Address | undefined> = [];
  /** The threads have the modules as they were at this revision, or later. */
  #revision = revisionOf();
  #largest = 0;
  #added = 0;
  #onAdded: ((worker: Worker) => void) | undefined;

  constructor(ctl: Ctl, backlog: Backlog, setup: WorkerSetup) {
    this.#ctl = ctl;
    this.#backlog = backlog;
    this.#setup = setup;
  }

  get all(): ReadonlyArray<Worker> {
    return this.#all;
  }

  /** The workers in the ctl's count. Each can run a task, or is about to be replaced. */
  get usable(): ReadonlySet<Worker> {
    return this.#counted;
  }

  get hasIdle(): boolean {
    return this.#idle.length > 0;
  }

  /** True if some thread has started and is staying. */
  get areWorking(): boolean {
    return this.#all.some((worker) => worker.wasReady && !worker.isLeaving);
  }

  /** True if there are too many threads, and some that could leave. */
  get isAboveMax(): boolean {
    return this.#ctl.workers > this.#setup.settings.current.maxSize && [...this.#counted].some(({ isKept }) => !isKept);
  }

  get activeCount(): number {
    return [...this.#counted].filter((worker) => worker.slots.jobCount + worker.pinned.size > 0).length +
      this.#abandoned.counted;
  }

  /** How many more jobs the threads could hold beside the ones that they have. */
  get freeSlots(): number {
    let count = 0;
    for (const worker of this.#all) count += this.freeSlotsOf(worker);
    return count;
  }

  /** True if there are more free slots than jobs that were accepted for them. */
  get hasFreeSlot(): boolean {
    const { freeSlots } = this;
    return freeSlots > 0 && this.#backlog.size < this.#backlog.capacity + freeSlots;
  }

  /** True if some worker has a slot parked beside its jobs. */
  get haveSlotParked(): boolean {
    return this.#all.some(hasSlotParked);
  }

  get largest(): number {
    return this.#largest;
  }

  get abandoned(): number {
    return this.#abandoned.running;
  }

  /** The failed starts since the last good one, and how long the next must wait. */
  get starts(): Pick<BackOff, "failures" | "remaining"> {
    return this.#starts;
  }

  /** True while new threads fail to start and older ones work. */
  get startsFail(): boolean {
    return this.#starts.failures > 0 && this.areWorking;
  }

  /** False for a worker that is yet to start while starts fail. A job is better off with the threads there are. */
  isReliable(worker: Worker): boolean {
    return worker.wasReady || !this.startsFail;
  }

  /** The usable workers that are reliable. */
  reliable(): Array<Worker> {
    return [...this.#counted].filter((worker) => this.isReliable(worker));
  }

  freeSlotsOf(worker: Worker): number {
    const { limit, jobCount } = worker.slots, taken = jobCount + worker.pinned.size;
    if (limit <= 1 || worker.isLeaving || this.isOnItsWayOut(worker)) return 0;
    return Math.max(0, Math.min(limit, worker.tasksLeft) - taken);
  }

  /** The failures of a module to load, in any thread. */
  loadsOf(url: string): BackOff {
    return this.#loads.get(url) ?? this.#loads.set(url, new BackOff(LONGEST_LOAD_BACK_OFF_MILLIS)).get(url)!;
  }

  /** Has `start` called with each worker that is added, after the decision. */
  onAdded(start: (worker: Worker) => void): void {
    this.#onAdded = start;
  }

  /** Adds a worker, if the pool may grow for this need. */
  addWorker(need: Need): Worker | undefined {
    return this.mayGrow(need) ? this.#add() : undefined;
  }

  mayGrow(need: Need): boolean {
    return this.#ctl.workers <
      sizeFor(need, { settings: this.#setup.settings, ctl: this.#ctl, backlog: this.#backlog, workers: this });
  }

  /** Adds a worker in place of one that was lost, and gives it that one's lane and pinned jobs. */
  replace(lost: Worker): void {
    const worker = lost.pinned.size === 0 ? this.addWorker("lost") : this.#add();
    this.#passLane(lost, worker);
    for (let job; (job = lost.pinned.poll());) worker!.pinned.offer(job);
  }

  /** Retires a worker that has run its share of tasks, and adds another if the pool needs it. */
  recycle(worker: Worker): void {
    // It counts until it has gone, so that its residents are released before another thread takes them in.
    if (worker.isKept) return worker.leave("retired");
    this.retire(worker, "retired");
    if (this.#backlog.size + worker.pinned.size > 0 || this.#ctl.workers < this.#least) this.replace(worker);
  }

  /** Tells the threads of a task that is new to this pool. If its module has changed, they are replaced. */
  introduce(address: Address): void {
    if (revisionOf(address.url) > this.#revision) this.#outdate();
    if (this.#addresses[address.id] !== undefined) return;
    this.#addresses[address.id] = address;
    for (const worker of this.#all) if (!worker.isLeaving) worker.thread?.post(addressOf(address));
  }

  /** Gives a worker its thread, which is told of every task so far. */
  attach(worker: Worker, thread: Thread): void {
    worker.attach(thread);
    this.#addresses.forEach((address) => thread.post(addressOf(address!)));
  }

  markReady(worker: Worker): void {
    this.#starts.succeed();
    worker.markReady();
  }

  markStartFailed(worker: Worker, why: "dead" | "stalled"): void {
    this.#starts.fail();
    this.retire(worker, why);
  }

  /** Lets a parked worker idle, with a keep-alive if the pool could do without it. */
  letIdle(worker: Worker): void {
    const keepAlive = this.#ctl.workers > this.#least && !worker.isKept
      ? this.#setup.settings.current.keepAlive
      : Infinity;
    if (keepAlive === 0) return this.retire(worker, "retired");
    this.#idle.push(worker);
    worker.idle(keepAlive);
  }

  /** The idle worker that gets the next job. */
  takeIdle(): Worker | undefined {
    return this.#idle.pop();
  }

  /** Takes a worker off the idle list. False if it was not on it. */
  takeIfIdle(worker: Worker): boolean {
    const index = this.#idle.lastIndexOf(worker);
    if (index >= 0) this.#idle.splice(index, 1);
    return index >= 0;
  }

  markUnsent(worker: Worker): void {
    this.#unsent.push(worker);
  }

  takeUnsent(): Worker | undefined {
    return this.#unsent.length > 1 ? this.#unsent.shift() : this.#unsent.pop();
  }

  /** The workers that have a slot parked beside their jobs, the one with the fewest first. */
  withSlotParked(): Array<Worker> {
    return this.#all.filter(hasSlotParked).sort((a, b) => a.slots.jobCount - b.slots.jobCount);
  }

  /** True for a worker that is to leave once its jobs have ended. Above max, those are the newest. */
  isOnItsWayOut(worker: Worker): boolean {
    if (worker.slots.jobCount >= worker.tasksLeft) return true;
    if (!this.isAboveMax || worker.isKept) return false;
    const keptFirst = [...this.#counted].sort((a, b) => Number(b.isKept) - Number(a.isKept));
    return keptFirst.indexOf(worker) >= this.#setup.settings.current.maxSize;
  }

  /** Empties the idle list. The longest idle is first. */
  takeAllIdle(): Array<Worker> {
    return this.#idle.splice(0);
  }

  /** For a worker's `keepAlive` alarm. */
  checkKeepAlive(worker: Worker): void {
    if (this.#ctl.workers > this.#least) this.retire(worker, "retired");
  }

  /** Follows a change of the settings, as Java's setters do. */
  resize(before: Changeable, coreWasSet: boolean): void {
    const { coreSize, keepAlive, allowCoreTimeout, growth } = this.#setup.settings.current;
    for (const worker of this.#all) worker.slots.updateLimit();
    for (const worker of [...this.#idle]) if (this.isAboveMax && !worker.isKept) this.retire(worker, "retired");

    const expireSooner = keepAlive < before.keepAlive || (allowCoreTimeout && !before.allowCoreTimeout);
    if (expireSooner || (coreWasSet && this.#ctl.workers > coreSize)) {
      for (const worker of this.takeAllIdle()) this.letIdle(worker);
    }
    const queued = this.#backlog.common.size;
    let wanted = growth === "threadsFirst" ? queued : Math.min(coreSize - before.coreSize, queued);
    while (wanted-- > 0 && this.addWorker(growth === "threadsFirst" ? "afterQueue" : "core"));
  }

  /** Ends a worker's loop. A thread that is parked or dead stops counting now; any other, once it has gone. */
  retire(worker: Worker, why: Leaving, blame?: string): void {
    this.takeIfIdle(worker);
    worker.leave(why, blame);
    if (why === "retired" || why === "dead") this.uncount(worker);
  }

  /** Takes a worker out of the ctl's count. False if it was not in it. */
  uncount(worker: Worker): boolean {
    return this.#counted.delete(worker) && this.#ctl.apply("removeWorker");
  }

  /** Past `maxSize` abandoned threads, each keeps its place, or runaway tasks could add threads without end. */
  abandon(worker: Worker): void {
    const keepsItsPlace = ++this.#abandoned.running > this.#setup.settings.current.maxSize;
    if (keepsItsPlace && this.#counted.delete(worker)) this.#abandoned.counted++;
  }

  /** Accounts for an abandoned thread that has ended after all. */
  markAbandonedEnded(): void {
    this.#abandoned.running--;
    if (this.#uncountAbandoned()) this.addWorker("core");
  }

  /** Termination does not wait for abandoned threads. */
  forgetAbandoned(): void {
    while (this.#uncountAbandoned());
  }

  /** Forgets a worker whose thread has gone and whose hooks have run. */
  remove(worker: Worker): void {
    this.#all.splice(this.#all.indexOf(worker), 1);
  }

  /** Idling takes the pool no lower than this. */
  get #least(): number {
    const { allowCoreTimeout, coreSize } = this.#setup.settings.current;
    return allowCoreTimeout ? 0 : coreSize;
  }

  /** A thread cannot import a module again, nor what that has imported. */
  #outdate(): void {
    this.#revision = revisionOf();
    this.#loads.clear();
    for (const worker of this.#all) if (worker.thread !== undefined) worker.markOutdated();
    for (const worker of this.takeAllIdle()) this.recycle(worker);
  }

  #passLane(from: Worker, to: Worker | undefined): void {
    const { lanes } = this.#backlog, lane = lanes.ofWorker(from);
    if (lane !== undefined && to !== undefined) lanes.handOver(lane, to);
  }

  #uncountAbandoned(): boolean {
    if (this.#abandoned.counted === 0) return false;
    this.#abandoned.counted--;
    return this.#ctl.apply("removeWorker");
  }

  #add(): Worker | undefined {
    if (!this.#ctl.apply("addWorker")) return undefined;
    const ids = new Set(this.#all.map((worker) => worker.id));
    let id = 0;
    while (ids.has(id)) id++;
    const worker = new Worker(`${this.#setup.settings.name}-thread-${++this.#added}`, id, this.#setup);
    this.#all.push(worker);
    this.#counted.add(worker);
    this.#largest = Math.max(this.#largest, this.#ctl.workers);
    this.#setup.actions.later(() => this.#onAdded!(worker));
    return worker;
  }
}
