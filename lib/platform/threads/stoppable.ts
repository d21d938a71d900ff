/** What a thread must do for `terminate()` to reach it in the middle of synchronous code. */
import { builtIn } from "../process.ts";

const CONSOLE_METHODS = ["log", "info", "debug", "warn", "error", "trace", "dir", "table"];

interface LockManager {
  request(name: string, options: { mode: "shared" }, hold: () => Promise<unknown>): unknown;
}

/** Deno interrupts running code only in a thread that holds a Web Lock. The others need none. */
export function holdWebLock(): Promise<void> {
  const { locks } = builtIn("node:worker_threads") as { locks?: LockManager };
  return new Promise((held) => {
    if (locks === undefined || !("Deno" in globalThis)) return held();
    locks.request("@spindle/executor", { mode: "shared" }, () => {
      held();
      return new Promise(() => {});
    });
  });
}

/**
 * A thread can be stopped only once, and Deno swallows a stop that lands inside `console`, or inside a call of its
 * own that is failing. So `check` is called before each of those, to end a condemned thread where that is safe.
 */
export function checkBeforeNativeCalls(check: () => void): void {
  const guard = (target: object, names: ReadonlyArray<string>): void => {
    for (const name of names) {
      const call = Object.getOwnPropertyDescriptor(target, name)?.value;
      if (typeof call !== "function") continue;
      Reflect.set(target, name, function (this: unknown, ...args: Array<unknown>): unknown {
        check();
        return call.apply(this, args);
      });
    }
  };
  guard(console, CONSOLE_METHODS);
  if (!("Deno" in globalThis)) return;
  for (const target of [Deno, Deno.FsFile.prototype]) {
    guard(target, Object.getOwnPropertyNames(target).filter((name) => name.endsWith("Sync")));
  }
  guard(Deno, ["chdir", "dlopen", "listen", "watchFs"]);
  // The `node:` modules cannot be guarded once imported, and are slow to load. But each gives the error of a failed
  // system call an `errno`, and an assignment looks through the prototypes. A setter there would show in `in`.
  const set = (target: object, key: PropertyKey, value: unknown, error: object): boolean => {
    if (key === "errno") check();
    return Reflect.set(target, key, value, error);
  };
  Reflect.setPrototypeOf(Error.prototype, new Proxy({}, { set }));
}
