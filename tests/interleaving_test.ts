import { assert, assertEquals } from "@std/assert";
import { explore } from "./interleaving/explore.ts";

const SEEDS = Number(Deno.env.get("SPINDLE_INTERLEAVINGS") ?? 600);

Deno.test("no interleaving of claim, take-back, revoke, recall, interrupt, condemn and crash breaks a promise", async () => {
  const { seen, violation } = await explore(SEEDS);
  assertEquals(violation, undefined);
  assertEquals([...seen.keys()].sort(), [
    "claim recovered",
    "claimed",
    "condemn lost",
    "condemn won",
    "interrupt before the start",
    "interrupt off time",
    "interrupt on time",
    "parked",
    "recalled",
    "revoke lost",
    "revoke won",
    "take-back lost",
    "take-back won",
    "task carried over",
    "victim blamed",
  ]);
});

for (const memory of ["window", "mailbox"] as const) {
  Deno.test(`the exploration catches the ${memory}'s compare-and-swap turned into a plain write`, async () => {
    assert((await explore(SEEDS, memory)).violation !== undefined);
  });
}
