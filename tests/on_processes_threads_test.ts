// The tests of what goes on in threads, again on processes. Those that need one address space are left out.
import { runOnProcesses } from "./support/harness.ts";

await runOnProcesses(
  ["concurrency", "subtask", "affinity", "crash", "interruption", "limits", "stuck_thread", "queue"],
  [],
);
