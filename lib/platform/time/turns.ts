/**
 * Sharing the event loop. Results, resumed fibers and new submissions can follow one another in
 * microtasks for good, and timers and I/O would then never run.
 */
import { setImmediate } from "node:timers";
import { now, TURN_MILLIS } from "./clock.ts";

const resolved = Promise.resolve();
/** When work was first seen since the event loop last turned. While it is set, `endTurn` is on its way. */
let workingSince: number | undefined;
let waiting: Array<() => void> = [];
let served = 0;

/** Calls back in a microtask. Test libraries replace `queueMicrotask` too. */
export function soon(callback: () => void): void {
  resolved.then(callback);
}

/** True if timers and I/O are due for a turn. */
export function turnIsOver(time: number = now()): boolean {
  if (workingSince !== undefined) return time - workingSince > TURN_MILLIS;
  workingSince = now();
  setImmediate(endTurn);
  return false;
}

/** True while callbacks wait for `nextTurn`. Whatever went ahead of them could starve them. */
export function othersWait(): boolean {
  return served < waiting.length;
}

/** Calls back once the event loop has had a turn, after those that asked earlier. */
export function nextTurn(callback: () => void): void {
  waiting.push(callback);
  if (workingSince === undefined) turnIsOver();
}

function endTurn(): void {
  workingSince = undefined;
  while (othersWait() && !turnIsOver()) waiting[served++]();
  if (served === 0) return;
  waiting = waiting.slice(served);
  served = 0;
}

/** Settles once the event loop has had a turn. For a thread, where nothing else is waiting for one. */
export function giveWay(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
