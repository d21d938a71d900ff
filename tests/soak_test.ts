import { assert } from "@std/assert";
import { QUEUES, soak } from "./soak/soak.ts";

for (const [seed, queue] of (Object.keys(QUEUES) as Array<keyof typeof QUEUES>).entries()) {
  Deno.test(`under every kind of trouble no task runs twice and every future settles (${queue})`, async () => {
    const { succeeded, failed, cancelled } = await soak(queue, seed, 10_000);
    assert(succeeded > 0 && failed > 0 && cancelled > 0);
  });
}
