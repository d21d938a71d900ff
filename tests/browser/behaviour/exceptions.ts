/** The behavioural tests. Those of processes, entries and reloading are about what a browser lacks. */
export const FILES =
  `actor affinity bulk callback classes concurrency context crash cron hooks insight interruption keep_alive layer limits loop
  monitoring moved_stream pause pool promise_face promises queue reentry rejection scheduler scheduler_pools setup share stream
  stuck_thread subtask unseen values`.split(/\s+/);

export const EVERYWHERE = [
  // For time: those on a queue with no window, and those with a great many threads or subtasks.
  "hand-off)",
  "cancelling a call stops no thread, and a time limit does",
  "order holds while",
  "a depth of 100,000",
  "a deep chain that the host knows of",
  "streams nest, and their consumers",
  "order holds across recycled",
  // A browser has neither kind of thread.
  "(web",
  "(processes",
  // These start threads with a `spawn` of their own. `pages/page.js` has Workers that fail to start.
  "when no thread can start, they fail",
  "while starts fail, a new value goes to a thread that works",
  "a thread that never becomes ready",
  "while a thread never becomes ready",
  "a thread that dies while starting",
  "failing starts back off",
  "when no more threads start",
  "when no other thread can be started",
  "threads that cannot be stopped are abandoned",
  // These write files, to make a module misbehave or to copy Spindle.
  "a module that fails to load fails its tasks alone",
  "no task is lost while a module awaits at top level",
  "a module that never loads",
  "a module that failed to load gets a fresh try",
  "a deadline covers starting, loading, hooks and policies",
  "timeout counts running time alone",
  "a task from a second copy of Spindle",
  // A page's main thread may not block.
  "so is that of a run whose fiber is interrupted before it has gone on",
  "an interrupted submit cancels its task",
  "an interrupted execute cancels its task",
  "the event loop has turns between hooks that compute",
  // Chromium does not show that a buffer cannot be moved until that is tried, so one that is listed before it is lost.
  "a buffer that cannot be moved is refused with its path",
  // A browser has no async context, no inspector and no `vm`.
  "values of another realm",
  "AsyncLocalStorage",
  "callback runs in its submitter's async context",
  "a slow task is reported once, and under Node with its stack",
  "a profile has a timeline, and leaves out a thread that does not answer (threads)",
  "a profile takes in new threads",
  // A Worker cannot read the host's answers within a loop.
  "a slow host holds a loop back",
  // A Worker cannot reach the window.
  "while the host is blocked",
  "discardOldest never drops the most urgent, though a thread claims the least just then",
  "tasks with a share or a shared buffer stay in the window",
  "a thread that claims a task gets the shared inputs that it lacks",
  // These are about Deno's errors and stops.
  "Deno's own errors keep their class",
  "a loop around a call that throws is stopped",
  "so is one around a node: module's",
  // What a task moves is sent along with it, and cannot be sent to another thread.
  "a task moves from a blocked thread to another, with all that it moves",
  // It gives `ThreadFactory.web` a wrong option.
  "an option that is unknown or misplaced is refused",
  // A task counts as begun once it has been sent.
  "shutdownNow amid a full window loses no task and starts none afterwards",
  "a thread that crashes while idle fails no task",
  "a task that never began goes to the replacement",
  // These look for a file's name in a stack.
  "what a handler throws always arrives as thrown",
  "the stack of what a handler throws has its frames",
  "a crash fails that task alone, with the original error",
  // The Worker of these tests has not been told to use a browser's kind of thread.
  "a task can open a pool of its own",
];

export const WITHOUT_ISOLATION = [
  // These need shared memory, or a task that sees its interruption within a loop.
  "an input is read at once, and can be moved or shared",
  "threads write a shared array in place",
  "names its threads, and copies threadData but for shared memory",
  "a share holds all that an input can",
  "at a deadline, no task that ran is told that it was queued",
  "a future stays whole when a waiter's own call overtakes the news of it",
  "running shows an endless loop that was claimed from the window",
  // These use their latches hundreds of times or more, and here each use is a request to the server.
  "a cancellation that races with the task's end spares the next task",
  "a thread holds more tasks than a page of slots has",
  "map fills every slot",
  "a thread runs its newest first",
  "a share is read at its first submission, and copied once to each thread",
  // Nothing can be stolen from a thread while it computes. `pages/page.js` has a subtask that is stolen before that.
  "while the owner computes",
  "a thief gets through more subtasks than the deque holds",
  "a thread that waits for a stolen subtask steals from the thief",
  "subtasks pass capacity and hooks, and are stolen during shutdown",
  "(stolen)",
  "cancelling reaches a stolen subtask while the parent computes",
  "the death of a thief",
  "the death of a parent cancels what was stolen",
  "siblings that wait for one another are not stranded",
  // A task that a thread has been sent cannot be taken back while that computes.
  "a loop that a task left behind is noticed beside a paused stream",
  "a task on a blocked thread counts as waiting",
  "a thread that stays blocked is replaced, and a broadcast follows it",
  "a blocked thread is noticed whichever call reads its report",
  "no task waits behind a thread that has begun to compute",
  "a task that only a computing thread could take is still queued",
  "a thread that was only busy with another task goes back to work",
  "a task whose beforeExecute has run leaves a thread that computes for long",
];
