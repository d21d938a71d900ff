/** The behavioural tests of the pool and the scheduler. The other files test Deno, the docs, or parts in isolation. */
export const FILES =
  `actor affinity bulk callback classes concurrency context crash cron entry hooks insight interruption jdk_traces keep_alive layer limits loop
  monitoring moved_stream pause pool processes promise_face promises queue reentry rejection reload scheduler scheduler_pools setup
  share stream stuck_thread subtask unseen values`.split(/\s+/);

/** For time, only so many of the JDK's 300 scenarios. They test decisions, which no runtime changes. */
export const TRACES = 60;

const BOTH = [
  // For time: these repeat a test on a queue with no window. Each test's first task is handed off in any case.
  "hand-off)",
  // `ThreadFactory.web` is Deno's.
  "(web",
  "threads that cannot be stopped are abandoned",
  // So are these.
  "Deno's own errors keep their class",
  "close() fails the task that calls it",
  // Only on Deno are frames so slow to write that they are left out.
  "the stack of what a handler throws has its frames, and none of the pool's",
  // It imports a copy of the source.
  "a task from a second copy of Spindle names both copies",
];

/** Each is part of the names of the tests that it leaves out. */
export const EXCEPTIONS = {
  node: [...BOTH],
  bun: [
    ...BOTH,
    // Bun cannot move a web stream to another thread.
    "a stream that was moved",
    "a thread that stayed for a stream",
    "so does a sink",
    "what a thread wrote before it left",
  ],
};
