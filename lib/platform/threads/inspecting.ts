/** Looking inside a thread with the runtime's inspector, which is loaded only then. */
import type { Session } from "node:inspector";
import { builtIn, IS_BROWSER } from "../process.ts";
import { usersFrames } from "../stacks.ts";
import { realTimer } from "../time/timers.ts";

/** Only Node lets one thread inspect another. */
export const CAN_READ_STACKS: boolean = !("Deno" in globalThis) && !("Bun" in globalThis) && !IS_BROWSER;

/** A thread in a native call does not answer. */
const ANSWER_MILLIS = 200;

/** V8 evaluates this even in the middle of a regular expression, where the debugger could not pause. */
const READ_STACK = { method: "Runtime.evaluate", params: { expression: "new Error().stack" } };

type Evaluated = { readonly result?: { readonly value?: unknown } } | undefined;

function newSession(): Session {
  return new (builtIn("node:inspector").Session)();
}

/** The frames that `ask` comes by, each after a line break. They are none if the inspector is not allowed. */
function framesBy(ask: (session: Session, answer: (evaluated?: Evaluated) => void) => void): Promise<string> {
  let session: Session | undefined;
  return new Promise<Evaluated>((resolve) => {
    const cancel = realTimer(ANSWER_MILLIS, () => resolve(undefined));
    ask(session = newSession(), (evaluated) => (cancel(), resolve(evaluated)));
  }).then((evaluated) => usersFrames(String(evaluated?.result?.value ?? "")), () => "").finally(() =>
    session?.disconnect()
  );
}

/** Where a Worker of this thread is now. */
export function stackOfWorker(threadId: number): Promise<string> {
  return framesBy((session, answer) => {
    session.connect();
    session.on("NodeWorker.attachedToWorker", ({ params: { sessionId, workerInfo } }) => {
      // Its `workerId` is only this session's count.
      if (!workerInfo.title.startsWith(`[worker ${threadId}]`)) return;
      session.post("NodeWorker.sendMessageToWorker", { sessionId, message: JSON.stringify({ id: 1, ...READ_STACK }) });
    });
    session.on("NodeWorker.receivedMessageFromWorker", ({ params }) => answer(JSON.parse(params.message).result));
    session.post("NodeWorker.enable", { waitForDebuggerOnStart: false });
  });
}

/** Where the main thread of this process is now. */
export function stackOfMainThread(): Promise<string> {
  return framesBy((session, answer) => {
    session.connectToMainThread();
    session.post(READ_STACK.method, READ_STACK.params, (_, evaluated) => answer(evaluated));
  });
}

/** Starts to sample this thread. Gives the way to stop, which gives a `.cpuprofile`. Throws without permission. */
export function startProfiler(): () => Promise<object> {
  const session = newSession();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.start");
  return () =>
    new Promise<object>((resolve, reject) =>
      session.post("Profiler.stop", (error, answer) => error ? reject(error) : resolve(answer.profile))
    ).finally(() => session.disconnect());
}
