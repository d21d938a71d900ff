/**
 * Sharing the event loop. Results, resumed fibers and new submissions can follow one another in
 * microtasks for good, and timers and I/O would then never run.
 */
import { now, TURN_MILLIS } from "./clock.ts";
import { setImmediate } from "./runtime_timers.ts";

const resolved = Promise.resolve();
/** When work was first seen since the event loop is last known to have turned. */
let workingSince: number | undefined;
let isEndDue = false;
let waiting: Array<() => void> = [];
let served = 0;
const chores: Array<() => void> = [];

/** Calls back in a microtask. Test libraries replace `queueMicrotask` too. */
export function soon(callback: () => void): void {
  resolved.then(callback);
}

/** True if timers and I/O are due for a turn. */
export function turnIsOver(time: number = now()): boolean {
  if (workingSince !== undefined && time - workingSince <= TURN_MILLIS) return false;
  const isOver = workingSince !== undefined;
  awaitEnd();
  return isOver;
}

/** For code that the event loop itself has called. It spares a short turn the immediate, which is slow in a browser. */
export function beginTurn(): void {
  const time = now();
  if (!isEndDue) workingSince = time;
}

/** True while callbacks wait for `nextTurn`. Whatever went ahead of them could starve them. */
export function othersWait(): boolean {
  return served < waiting.length;
}

/** Calls back once the event loop has had a turn, after those that asked earlier. */
export function nextTurn(callback: () => void): void {
  waiting.push(callback);
  awaitEnd();
}

/** Calls back once the event loop has had a turn. Unlike `nextTurn`, it makes nothing else wait. */
export function afterTurn(chore: () => void): void {
  chores.push(chore);
  awaitEnd();
}

function awaitEnd(): void {
  workingSince ??= now();
  if (!isEndDue) setImmediate(endTurn);
  isEndDue = true;
}

function endTurn(): void {
  isEndDue = false;
  workingSince = undefined;
  for (const chore of chores.splice(0)) chore();
  while (othersWait() && !turnIsOver()) waiting[served++]();
  if (served === 0) return;
  waiting = waiting.slice(served);
  served = 0;
}

/** Settles once the event loop has had a turn. For a thread, where nothing else is waiting for one. */
export function giveWay(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
