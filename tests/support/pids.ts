import { assert } from "@std/assert";
import { delay } from "@std/async";
import { spawnSync } from "node:child_process";

/** An orphan that has died may stay listed until the system collects it. */
export function isAlive(pid: number) {
  const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", String(pid)]);
  return /^\s*[^Z\s]/.test(new TextDecoder().decode(stdout));
}

/**
 * Nothing announces the end of a process that is not one's own child. Each look blocks the host, and so draws out the
 * pool's graces, which count steps. On a busy machine they then take seconds.
 */
export async function assertEnds(pid: number) {
  for (const until = Date.now() + 20_000; isAlive(pid); await delay(10)) assert(Date.now() < until, `${pid} is left`);
}
