// The tests of what goes on in threads, again on processes.
import { runOnProcesses } from "./support/harness.ts";

const FILES = "concurrency subtask affinity crash interruption limits stuck_thread queue";
await runOnProcesses(FILES.split(" "), [
  // These need shared memory, or a value that cannot leave a process.
  "an input is read at once, and can be moved or shared",
  "a key in a share does not go to a subtask",
  "at a deadline, no task that ran is told that it was queued",
  // A task that was sent counts as begun.
  "a thread that crashes while idle fails no task, not even one on its way",
  "a task that never began goes to the replacement",
  "a module that never loads fails",
  "a deadline covers starting, loading, hooks and policies",
  // For time: the tests of the calls cover a queue with no window.
  "hand-off)",
  // This one has Workers of its own.
  "threads that cannot be stopped are abandoned",
]);
