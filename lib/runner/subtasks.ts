import type { Outlet, Waiting } from "../channel/subtasks/outlet.ts";
import { DEPTH_SHIFT, Flag, Kind, LOG_LEVEL_MASK, MAX_SUBTASK_DEPTH, type Message } from "../channel/protocol.ts";
import { needsEffect } from "../codec/built_in.ts";
import { decode } from "../codec/decode.ts";
import { encode, encodeInput, keep, nothing, reclaim, restore } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import type { Uncloneable } from "../codec/refusal.ts";
import { Call, type Definition, NO_CLASSES } from "../definition.ts";
import { inCleanContext } from "../platform/effect/async_context.ts";
import { recently } from "../platform/time/clock.ts";
import { realTimer } from "../platform/time/timers.ts";
import { Children } from "./children.ts";
import { addTaskFrame, isPoolFault, poolError, refuseKeys, refuseOwnCallbacks, relayable, summary } from "./outcome.ts";
import { type Family, type Receiver, Run, type RunChannel } from "./run.ts";
import type { Runner } from "./runner.ts";
import { onBehalfOfTasks } from "./top_level.ts";

/** When no subtask has started or ended for this long, those that have started are awaiting, and one more may. */
const STANDSTILL_MILLIS = 1;

/** A parent that is still forking after one or two of these spells may be in a loop, and lets the oldest go first. */
export const SPELL_MILLIS = 50;
/**
 * One goes first then, and twice as many each time after, up to this number. Most parents only fork in a few steps,
 * and many turns for each of those would walk a large tree breadth first.
 */
const MOST_OLDEST_TURNS = 64;

/** Where subtasks run: in a thread, or on the host. */
export interface SubtaskHome {
  /** How many may await at once without further ado. */
  readonly limit: number;
  /** How long a subtask's layer may take to build. */
  readonly startTimeout: number;
  /** Those that have not started. */
  readonly waiting: Pick<Outlet<Branch>, "hasAny" | "push" | "pop" | "takeOldest" | "withdraw" | "clear">;
  /** If the event loop is due for a turn, a promise for when it has had it. */
  giveWay(): Promise<unknown> | undefined;
  /** As for a run, but for the thread as a whole. */
  setLoading(loading: boolean): boolean;
  /** Called when `isHungry` may have turned true. */
  onHungry(): void;
}

/** A run that the pool knows of, with all that descends from it in this thread. */
interface Tree {
  readonly channel: RunChannel;
  readonly slot: number;
  top: Branch | undefined;
  forks: number;
  /** Subtasks that have started and not ended, cancelled ones too. */
  running: number;
  onNoneRunning: (() => void) | undefined;
}

/** A subtask, or the run at the top of a tree. To a subtask's run, it is the way to the pool. */
export class Branch implements Waiting, RunChannel, Family {
  readonly owner: Subtasks;
  readonly tree: Tree;
  readonly definition: Definition;
  readonly flags: number;
  payload: Payload;
  ticket = 0;
  sharedSet = 0;
  position = 0;
  kept: Waiting["kept"] = undefined;
  /** `ending` has its outcome, and waits for Effect to load. */
  state: "waiting" | "running" | "cancelled" | "ending" | "ended" = "waiting";
  /** True while it counts toward the limit. */
  isActive = false;
  /** The spell in which it first forked, or last let the oldest go first. */
  spell = -1;
  /** How many it lets go first next time. */
  oldestTurns = 1;
  run: Run | undefined = undefined;
  receiver: Receiver | undefined = undefined;
  /** While the parent may still hear from it. */
  parent: Branch | undefined = undefined;
  children: Children<Branch> | undefined = undefined;
  older: Branch | undefined = undefined;
  younger: Branch | undefined = undefined;

  constructor(owner: Subtasks, tree: Tree, definition: Definition, flags: number, payload: Payload) {
    this.owner = owner;
    this.tree = tree;
    this.definition = definition;
    this.flags = flags;
    this.payload = payload;
  }

  get slot(): number {
    return this.tree.slot;
  }

  get threadName(): string {
    return this.tree.channel.threadName;
  }

  get interrupted(): boolean {
    return this.state === "cancelled" || this.tree.channel.interrupted;
  }

  /** The times that the pool keeps are those of the top. */
  send(message: Message): void {
    const { kind } = message;
    if (kind !== Kind.Loading && kind !== Kind.Loaded && kind !== Kind.Started) this.tree.channel.send(message);
  }

  setLoading(loading: boolean): boolean {
    return this.owner.home.setLoading(loading);
  }

  begin(): void {
    this.payload = NO_INPUT;
  }

  listen(): void {
    this.tree.channel.listen();
  }

  /** A subtask cannot stream. */
  takeGrant(): number {
    return 0;
  }

  family(): Family {
    return this;
  }

  fork(task: unknown, receiver: Receiver): Branch {
    return this.owner.fork(this, task, receiver);
  }

  cancel(): void {
    this.owner.cancel(this);
  }

  cancelChildren(): void {
    if (this.children?.hasAny) this.children.youngestFirst().forEach((child) => child.cancel());
  }

  conclude(outcome: Message): Message | Promise<Message> {
    return this === this.tree.top ? this.owner.fell(this, outcome) : outcome;
  }
}

const NO_INPUT = restore(keep(nothing()));

/**
 * Runs the subtasks of one thread, newest first. A run counts as active unless it has subtasks to wait for, and
 * another starts only while few enough are active. So a tree is walked depth first, and little of it exists at once.
 */
export class Subtasks {
  readonly home: SubtaskHome;
  readonly #runner: Runner;
  #trees = 0;
  #stolenTrees = 0;
  #active = 0;
  /** Added to the home's limit, one for each standstill. */
  #allowance = 0;
  /** Counts starts and ends. */
  #progress = 0;
  #isWatching = false;
  #oldestTurns = 0;
  #wake: (() => void) | undefined;
  /** Cancelled subtasks that have yet to be told. A deep tree would overflow the stack if each told its children. */
  readonly #toAbort: Array<Run> = [];
  #isAborting = false;

  constructor(runner: Runner, home: SubtaskHome) {
    this.#runner = runner;
    this.home = home;
    inCleanContext(() => onBehalfOfTasks(() => this.#serve()));
  }

  /** True if runs wait for subtasks, and the thread has none of its own to run meanwhile. */
  get isHungry(): boolean {
    return this.#wake !== undefined && this.#hasRoom && this.#expectsMore;
  }

  /** Starts a tree, for a run that is about to have a subtask or is itself a stolen one. */
  plant(run: Run, channel: RunChannel, slot: number, flags: number): Family {
    const tree: Tree = { channel, slot, top: undefined, forks: 0, running: 0, onNoneRunning: undefined };
    const top = tree.top = new Branch(this, tree, undefined as never, flags, NO_INPUT);
    top.run = run;
    top.state = "running";
    this.#trees++;
    if (flags >> DEPTH_SHIFT > 0) this.#stolenTrees++;
    this.#recount(top);
    this.#wakeUp();
    return top;
  }

  /** Throws a `TypeError` for what is no task. */
  fork(parent: Branch, task: unknown, receiver: Receiver): Branch {
    const definition = Call.definitionOf(task), { tree } = parent, depth = (parent.flags >> DEPTH_SHIFT) + 1;
    if (definition.actor !== undefined) {
      throw new TypeError(
        `Cannot run ${definition.name} as a subtask, since an actor stays in its thread; have a callback run it`,
      );
    }
    const flags = depth << DEPTH_SHIFT | parent.flags & (LOG_LEVEL_MASK | Flag.Spans);
    const child = new Branch(this, tree, definition, flags, NO_INPUT);
    child.receiver = receiver;
    child.state = "ending";
    child.parent = parent;
    (parent.children ??= new Children()).add(child);
    this.#recount(parent);
    this.#noteFork(parent);
    if (depth > MAX_SUBTASK_DEPTH) {
      tree.channel.send({ kind: Kind.TooDeep, payload: encode(definition.name, NO_CLASSES) });
      tree.top!.run!.abort();
    }
    if (this.#abortIfInterrupted(parent)) this.cancel(child);
    else this.#submit(child, (task as Call).input);
    return child;
  }

  /** Takes the outcome of a subtask that ran elsewhere. */
  answer(subtask: Branch, outcome: Message): void {
    this.#deliver(subtask, outcome);
    this.#wakeUp();
  }

  /** Tells the parent, and has the subtask and all below it stop. */
  cancel(subtask: Branch): void {
    const { state, receiver } = subtask;
    if (receiver === undefined) return;
    this.#unlink(subtask);
    subtask.state = state === "running" ? "cancelled" : "ended";
    this.#recount(subtask);
    if (state === "waiting") this.home.waiting.withdraw(subtask);
    else if (state === "running") this.#abort(subtask.run!);
    receiver.receive(Kind.Interrupted, undefined);
    this.#wakeUp();
  }

  /** Ends a tree. If cancelled subtasks run on, the outcome goes ahead, and the run ends when they have. */
  fell(top: Branch, outcome: Message): Message | Promise<Message> {
    const { tree } = top;
    top.state = "ended";
    this.#recount(top);
    if (top.flags >> DEPTH_SHIFT > 0) this.#stolenTrees--;
    if (tree.forks > 0) tree.channel.send({ kind: Kind.SubtaskCount, payload: encode(tree.forks, NO_CLASSES) });
    if (--this.#trees === 0) this.home.waiting.clear();
    this.#wakeUp();
    if (tree.running === 0) return outcome;
    tree.channel.send({ kind: (Kind.Early + outcome.kind) as Kind, payload: outcome.payload });
    return new Promise((resolve) => tree.onNoneRunning = () => resolve({ kind: Kind.Interrupted, payload: nothing() }));
  }

  get #hasRoom(): boolean {
    return this.#active === 0 || this.#active < this.home.limit + this.#allowance;
  }

  /** True if there may be subtasks to run, here or to be stolen. */
  get #expectsMore(): boolean {
    return this.#trees > 0 && (this.#stolenTrees > 0 || this.home.waiting.hasAny);
  }

  async #serve(): Promise<never> {
    for (;;) {
      await new Promise<void>((resolve) => this.#wake = resolve);
      for (let turn; (turn = this.#startSome());) await turn;
      if (!this.#expectsMore) this.#allowance = 0;
      else if (this.#hasRoom) this.home.onHungry();
      else this.#watchForStandstill();
    }
  }

  #wakeUp(): void {
    const wake = this.#wake;
    this.#wake = undefined;
    wake?.();
  }

  /** Returns the event loop's turn, if it stopped for that. */
  #startSome(): Promise<unknown> | undefined {
    const { home } = this;
    while (this.#hasRoom && home.waiting.hasAny) {
      const turn = home.giveWay();
      if (turn !== undefined) return turn;
      const subtask = this.#oldestTurns > 0 && home.waiting.takeOldest() || home.waiting.pop();
      if (this.#oldestTurns > 0) this.#oldestTurns--;
      if (subtask === undefined) break;
      this.#start(subtask);
    }
    return undefined;
  }

  #start(subtask: Branch): void {
    subtask.state = "running";
    subtask.tree.running++;
    this.#progress++;
    this.#recount(subtask);
    const outcome = this.#runner.runHere(subtask, subtask.run = new Run(subtask), this.home.startTimeout);
    if (!(outcome instanceof Promise)) return this.#end(subtask, outcome);
    // It waits for code to load, and meanwhile its input would be overwritten.
    if (subtask.payload !== NO_INPUT) subtask.payload = restore(keep(subtask.payload));
    outcome.then((outcome) => this.#end(subtask, outcome));
  }

  #end(subtask: Branch, outcome: Message): void {
    const { tree } = subtask;
    subtask.state = "ending";
    subtask.run!.end(outcome);
    subtask.run = undefined;
    this.#progress++;
    this.#recount(subtask);
    this.#deliver(subtask, relayable(outcome));
    if (--tree.running === 0) tree.onNoneRunning?.();
    if (this.#hasRoom) this.#wakeUp();
  }

  /** Reads a subtask's input, and has it wait for its turn. If that cannot cross, the parent is told. */
  #submit(subtask: Branch, input: unknown): void {
    const { set, name } = subtask.definition;
    try {
      const trailer = subtask.receiver!.trailerFor(set);
      refuseKeys(subtask.payload = encodeInput(input, set.classes, trailer));
      refuseOwnCallbacks(subtask.payload);
      subtask.payload.own();
    } catch (refusal) {
      const message = `Cannot submit task ${JSON.stringify(name)} as ${(refusal as Uncloneable).describe("input")}`;
      return this.#deliver(subtask, poolError("NotCloneable", message, (refusal as Uncloneable).cause));
    }
    subtask.state = "waiting";
    subtask.tree.forks++;
    this.home.waiting.push(subtask);
    subtask.payload = NO_INPUT;
    this.#wakeUp();
  }

  #deliver(subtask: Branch, outcome: Message): void {
    subtask.state = "ending";
    if (outcome.kind === Kind.Interrupted && subtask.parent !== undefined) this.#abortIfInterrupted(subtask.parent);
    const { receiver, definition } = subtask, { kind, payload } = outcome;
    if (receiver === undefined) return;
    let content: unknown;
    try {
      content = decode(payload, definition.set.classes);
      addTaskFrame(kind, content, "subtask", definition.name);
      if (isPoolFault(kind)) content = this.#runner.errorOf(definition.name, kind, content);
    } catch (cause) {
      if (needsEffect(cause)) return void this.#withEffect(cause, () => this.answer(subtask, outcome));
      const message = `Cannot read the output of task ${JSON.stringify(definition.name)}: ${summary(cause)}`;
      return this.#deliver(subtask, poolError("NotCloneable", message, cause));
    }
    reclaim(payload);
    this.#unlink(subtask);
    subtask.state = "ended";
    receiver.receive(kind, content);
  }

  /** The pool's errors, like Effect's data types, need Effect. */
  async #withEffect(need: unknown, tryAgain: () => void): Promise<void> {
    if (!this.home.setLoading(true)) return;
    await this.#runner.loadEffects(needsEffect(need));
    if (this.home.setLoading(false)) tryAgain();
  }

  /** Newest first, a parent that loops over subtasks would keep all older ones waiting for good. */
  #noteFork(parent: Branch): void {
    const spell = recently() / SPELL_MILLIS | 0;
    if (parent.spell < 0) parent.spell = spell;
    if (parent.spell >= spell - 1) return;
    parent.spell = spell;
    this.#oldestTurns = Math.max(this.#oldestTurns, parent.oldestTurns);
    parent.oldestTurns = Math.min(2 * parent.oldestTurns, MOST_OLDEST_TURNS);
  }

  #unlink(child: Branch): void {
    const parent = child.parent!;
    parent.children!.delete(child);
    child.parent = child.receiver = undefined;
    this.#recount(parent);
  }

  #recount(branch: Branch): void {
    const isActive = branch.state === "running" && !branch.children?.hasAny;
    if (isActive !== branch.isActive) this.#active += isActive ? 1 : -1;
    branch.isActive = isActive;
  }

  /** The flag can be seen before the signal comes. A parent must hear of that before it hears of its subtask's. */
  #abortIfInterrupted({ run }: Branch): boolean {
    if (run?.isInterrupted) run.abort();
    return run?.isInterrupted === true;
  }

  #abort(run: Run): void {
    this.#toAbort.push(run);
    if (this.#isAborting) return;
    this.#isAborting = true;
    for (let next; (next = this.#toAbort.pop()) !== undefined;) next.abort();
    this.#isAborting = false;
  }

  /** Without this, a subtask that awaits would keep its siblings from starting, though one may be what it waits for. */
  #watchForStandstill(): void {
    if (this.#isWatching) return;
    const before = this.#progress;
    this.#isWatching = true;
    realTimer(STANDSTILL_MILLIS, () => {
      this.#isWatching = false;
      // With room, a run has forked since, and the thread has only been giving way.
      if (this.#progress === before && !this.#hasRoom) this.#allowance++;
      this.#wakeUp();
    });
  }
}
