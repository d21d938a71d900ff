import { assert, assertEquals } from "@std/assert";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { RACES } from "./interleaving/races.ts";
import { HOST, Stepper } from "./interleaving/stepper.ts";

const SEEDS = Number(Deno.env.get("SPINDLE_INTERLEAVINGS") ?? 500), SEEDS_PER_THREAD = 250;

/** Plays one interleaving per seed. Gives the ways that the race went, and the first violation. */
async function explore(name: string, isBroken: boolean) {
  const seen = new Set<string>();
  let violation: string | undefined;
  // Shared memory prompts no collection, so now and then the threads are replaced, and a large buffer prompts the host's.
  for (let seed = 0; seed < SEEDS && violation === undefined; new ArrayBuffer(2 ** 28)) {
    const workers = [1, 2].map(() => new Worker(new URL("./interleaving/thread.ts", import.meta.url)));
    await Promise.all(workers.map((worker) => once(worker, "message")));
    for (const end = seed + SEEDS_PER_THREAD; seed < end && violation === undefined; seed++) {
      const control = Stepper.wordsFor(seed), stepper = new Stepper(control, HOST);
      const { memory, play } = RACES[name].host(stepper, (way) => seen.add(way));
      workers.forEach((worker, i) => worker.postMessage({ me: i + 1, control, name, memory, isBroken }));
      try {
        stepper.control(isBroken, play);
      } catch (error) {
        violation = `seed ${seed}: ${(error as Error).message}`;
      }
      stepper.awaitOthers();
    }
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
  return { violation, ways: [...seen].sort() };
}

const WAYS = {
  window: ["claim recovered", "take-back lost", "take-back won"],
  slot: ["condemn lost", "condemn won", "interrupt lost", "interrupt won", "revoke lost", "revoke won"],
  deque: ["steal won"],
  wakeUps: ["slept"],
};

for (const [name, ways] of Object.entries(WAYS)) {
  Deno.test(`no interleaving breaks a promise (${name})`, async () => {
    assertEquals(await explore(name, false), { violation: undefined, ways });
  });

  Deno.test(`some interleaving does, once the atomic operations are broken (${name})`, async () => {
    assert((await explore(name, true)).violation !== undefined);
  });
}
