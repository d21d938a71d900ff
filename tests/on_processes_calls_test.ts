// The tests of the pool's calls, again on processes.
import { runOnProcesses } from "./support/harness.ts";

const FILES =
  "pool bulk stream values classes context layer hooks rejection monitoring share scheduler scheduler_pools reentry unseen";
await runOnProcesses(FILES.split(" "), [
  // These need shared memory, or a value that cannot leave a process.
  "a thread works through the window while the host is blocked",
  "names its threads, and copies threadData but for shared memory",
  "what only a port can carry arrives too",
  "transfer moves a port",
  "each refusal's remedy works",
  "tasks with a share or a shared buffer stay in the window",
  "a thread that claims a task gets the shared inputs that it lacks",
  // `transfer` copies.
  "transfer moves a buffer both ways, once",
  "a buffer that cannot be moved is refused",
  "such an input cannot be repeated if it uses transfer",
  "an input that would arrive changed is refused",
  "bad settings name the setting",
  // A task that was sent ahead counts as begun.
  "shutdownNow amid a full window loses no task and starts none afterwards (stoppable, window)",
]);
