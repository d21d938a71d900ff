import { assert } from "@std/assert";
import { soakProcesses } from "./soak/processes.ts";
import { QUEUES, soak } from "./soak/soak.ts";

for (const [seed, queue] of (Object.keys(QUEUES) as Array<keyof typeof QUEUES>).entries()) {
  Deno.test(`under every kind of trouble no task runs twice and every future settles (${queue})`, async () => {
    const { succeeded, failed, cancelled } = await soak(queue, seed, 10_000);
    assert(succeeded > 0 && failed > 0 && cancelled > 0);
  });
}

for (const [seed, queue] of (["unbounded", "priority"] as const).entries()) {
  Deno.test(`the same on processes that are killed at random (${queue})`, async () => {
    const { succeeded, crashedThreads } = await soakProcesses(queue, seed, 20_000);
    assert(succeeded > 0 && crashedThreads > 0);
  });
}
