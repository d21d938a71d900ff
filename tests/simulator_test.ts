import { assert, assertEquals } from "@std/assert";
import { runProgram } from "./support/process.ts";

const simulate = (...args: Array<string>) => runProgram("tests/simulator/main.ts", args, ["-A"]);

Deno.test("no mix of features and troubles breaks a promise", async () => {
  const { code, stdout, stderr } = await simulate("1500");
  assertEquals([code, stderr], [0, ""]);
  assertEquals(stdout.split("\n").slice(1).map((line) => line.split(":")[0]), [
    "ActorLost",
    "StartFailed",
    "StateChanged",
    "TaskCancelled",
    "TaskRejected discarded",
    "TaskRejected evicted",
    "TaskRejected saturated",
    "TaskRejected shutdown",
    "TaskThrew",
    "TaskTimedOut queued",
    "TaskTimedOut running",
    "ThreadAbandoned",
    "ThreadCrashed",
    "ThreadRetired",
    "ThreadStarted",
    "ThreadStopped",
    "a callback",
    "a loop",
    "a pipeline",
    "a stolen subtask",
    "a value",
  ]);
});

Deno.test("a seed does the same whichever seeds ran before it", async () => {
  const countsOf = async (...runs: Array<[string, string]>) => {
    const counts: Record<string, number> = {};
    for (const run of runs) {
      for (const [, what, count] of (await simulate(...run)).stdout.matchAll(/^(.+): (\d+)$/gm)) {
        counts[what] = (counts[what] ?? 0) + Number(count);
      }
    }
    return counts;
  };
  const together = await countsOf(["60", "1"]);
  assert(together["a value"] > 0);
  assertEquals(await countsOf(["20", "1"], ["20", "21"], ["20", "41"]), together);
});

const FOUND_AS = {
  keyedDeadlock: "has hung",
  streamDeadlock: "has hung",
  priorityInversion: "is ahead of",
  reenteredReport: "a codec runs within a decision",
  silentReset: "silently reset",
  runsTwice: /runs twice|though it ran/,
};
for (const [fault, symptom] of Object.entries(FOUND_AS)) {
  Deno.test(`the simulator finds ${fault} within a thousand seeds`, async () => {
    const { stderr } = await simulate("1000", "1", fault);
    assert(new RegExp(symptom).test(stderr), stderr);
  });
}
