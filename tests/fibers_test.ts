import { assertEquals } from "@std/assert";
import { Effect, Fiber } from "effect";
import { repeatWhile } from "../lib/pool/fibers.ts";

Deno.test("an interrupted loop runs no further round, whichever of its fibers it was in", async () => {
  for (let last = 2; last < 80; last++) {
    let rounds = 0;
    const round = Effect.suspend(() => {
      if (++rounds === last) fiber.interruptUnsafe();
      return Effect.yieldNow;
    });
    const fiber: Fiber.Fiber<void> = Effect.runFork(repeatWhile(() => true, round));
    await Effect.runPromise(Effect.andThen(Fiber.await(fiber), Effect.repeat(Effect.yieldNow, { times: 3 })));
    assertEquals(rounds, last);
  }
});
