// Simulated time, and an event loop for the host and for each thread. A seed decides whose event comes next.
import { Heap } from "../../lib/queue/heap.ts";
import { Random } from "../support/random.ts";

const { runMicrotasks } = Deno[Deno.internal].core;

/** A callback that an actor will run. */
export class Event {
  /** True if a real runtime would stay alive for it. */
  isHeld = true;
  isCancelled = false;
  index = -1;

  constructor(readonly actor: Actor, readonly run: () => void, readonly at = 0, readonly order = 0) {}

  ref() {
    this.isHeld = true;
  }

  unref() {
    this.isHeld = false;
  }
}

/** The host, or one thread. */
export class Actor {
  readonly ready: Array<Event> = [];
  /** It runs no event before this time, as when it computes or has no core. */
  busyUntil = 0;
  isDead = false;

  constructor(readonly name: string) {}

  /** Runs a callback in a later turn of this actor's event loop. */
  post(run: () => void) {
    const event = new Event(this, run);
    this.ready.push(event);
    return event;
  }

  /** Blocks its event loop for `millis`, and settles ahead of all that has come meanwhile. */
  compute(millis: number) {
    this.busyUntil = world.time + millis;
    return new Promise<void>((resolve) => this.ready.unshift(new Event(this, resolve)));
  }
}

const running = new (globalThis.process.getBuiltinModule("node:async_hooks").AsyncLocalStorage)<Actor>();

export class World {
  time = 0;
  readonly random: Random;
  readonly host = new Actor("host");
  readonly #actors = [this.host];
  readonly #timers = new Heap<Event>({
    before: (a, b) => a.at === b.at ? a.order < b.order : a.at < b.at,
    indexOf: (event) => event.index,
    setIndex: (event, index) => event.index = index,
  });
  #timersSet = 0;
  /** How often an actor loses its core after an event. */
  readonly #stalls: number;
  /** The first broken promise. */
  violation: Error | undefined;
  /** What has happened, if that is wanted. */
  trace: ((line: string) => void) | undefined;

  constructor(seed: number) {
    this.random = new Random(seed);
    this.#stalls = this.random.pick([0, 0.01, 0.1]);
  }

  /** The one whose code is running. */
  get actor() {
    return running.getStore() ?? this.host;
  }

  /** The timers that would keep a real host alive. */
  get holds() {
    return this.#timers.sorted().filter(({ actor, isHeld }) => isHeld && actor === this.host);
  }

  addActor(name: string) {
    const actor = new Actor(name);
    this.#actors.push(actor);
    return actor;
  }

  as<A>(actor: Actor, run: () => A) {
    return running.run(actor, run);
  }

  after(millis: number, run: () => void) {
    const event = new Event(this.actor, run, this.time + Math.max(1, millis), this.#timersSet++);
    this.#timers.add(event);
    return event;
  }

  cancel(event: Event | undefined) {
    if (event === undefined) return;
    event.isCancelled = true;
    this.#timers.remove(event);
  }

  note(line: string) {
    this.trace?.(`${this.time.toFixed(3)} ${this.actor.name}: ${line}`);
  }

  /** It does not throw, as the pool would catch that. */
  check(holds: unknown, promise: string) {
    if (!holds) this.violation ??= new Error(`At ${this.time.toFixed(3)} ms, ${promise}`);
  }

  /** Runs events until `isDone()`, a promise is broken, or `millis` have passed. */
  run(millis: number, isDone: () => boolean) {
    const end = this.time + millis;
    while (this.violation === undefined && !isDone() && this.time < end) {
      const actor = this.#nextActor(end);
      if (actor === undefined) continue;
      const event = actor.ready.shift()!;
      if (event.isCancelled) continue;
      running.run(actor, event.run);
      runMicrotasks();
      this.time += this.random.next() * 0.03;
      if (!this.random.chance(this.#stalls)) continue;
      actor.busyUntil = Math.max(actor.busyUntil, this.time + this.random.next() * 5);
    }
  }

  /** One that has an event to run. With none, time moves on instead, at most to `end`. */
  #nextActor(end: number) {
    const timers = this.#timers;
    for (let timer; (timer = timers.peek()) !== undefined && timer.at <= this.time;) {
      timers.remove(timer);
      timer.actor.ready.push(timer);
    }
    let chosen: Actor | undefined, count = 0, next = Math.min(timers.peek()?.at ?? end, end);
    for (const actor of this.#actors) {
      if (actor.isDead || actor.ready.length === 0) continue;
      if (actor.busyUntil > this.time) next = Math.min(next, actor.busyUntil);
      else if (this.random.below(++count) === 0) chosen = actor;
    }
    if (chosen === undefined) this.time = next;
    return chosen;
  }
}

export let world = new World(0);

export function newWorld(seed: number) {
  return world = new World(seed);
}
