// The tests of the pool's calls, again on processes. Those that need one address space are left out.
import { runOnProcesses } from "./support/harness.ts";

await runOnProcesses([
  "pool",
  "bulk",
  "stream",
  "values",
  "classes",
  "context",
  "layer",
  "hooks",
  "rejection",
  "monitoring",
  "share",
  "scheduler",
  "scheduler_pools",
], []);
