import { assert, assertEquals } from "@std/assert";
import { explore } from "./interleaving/explore.ts";

const SEEDS = Number(Deno.env.get("SPINDLE_INTERLEAVINGS") ?? 1000);

Deno.test("no interleaving of claim, take-back, revoke, recall, interrupt, condemn, steal, pop and crash breaks a promise", async () => {
  const { seen, violation } = await explore(SEEDS);
  assertEquals(violation, undefined);
  assertEquals([...seen.keys()].sort(), [
    "claim recovered",
    "claimed",
    "claimed beside others",
    "condemn lost",
    "condemn won",
    "freed",
    "interrupt before the start",
    "interrupt off time",
    "interrupt on time",
    "parked",
    "parked beside others",
    "pop won",
    "recalled",
    "revoke lost",
    "revoke won",
    "steal won",
    "take-back lost",
    "take-back won",
    "task carried over",
    "victim blamed",
    "withdrawal lost",
    "withdrawal won",
  ]);
});

for (const memory of ["window", "slot", "deque"] as const) {
  Deno.test(`the exploration catches the ${memory}'s compare-and-swap turned into a plain write`, async () => {
    assert((await explore(SEEDS, memory)).violation !== undefined);
  });
}
