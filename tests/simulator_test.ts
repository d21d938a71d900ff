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
