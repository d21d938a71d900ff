import { IS_BUNDLED } from "../home.ts";

const errors: Partial<Pick<ErrorConstructor, "prepareStackTrace">> = Error;

/**
 * Stacks that are first read during `read` end above the first frame of the module at `url`. Deno takes 5 µs to write
 * each frame, which for the pool's own is more than all the rest of a failed task.
 */
export function withStacksAbove<A>(url: string, read: () => A): A {
  // In a bundle, the handler has that URL too.
  if (!("Deno" in globalThis) || IS_BUNDLED || errors.prepareStackTrace !== undefined || Object.isFrozen(Error)) {
    return read();
  }
  errors.prepareStackTrace = (error, frames) => {
    let stack = headingOf(error);
    for (const frame of frames) {
      const script = frame.getScriptNameOrSourceURL() ?? "";
      if (script === url) break;
      const text = String(frame);
      // A frame gives a path where a stack has a URL.
      stack += `\n    at ${script.startsWith("file:") ? text.replace(decodeURI(script.slice(7)), () => script) : text}`;
    }
    return stack;
  };
  try {
    return read();
  } finally {
    errors.prepareStackTrace = undefined;
  }
}

/** A real error with no `stack`. Collecting one takes Node a fifth of the time of a failed task. */
export function stacklessError(): Error {
  const limit = Error.stackTraceLimit;
  Reflect.set(Error, "stackTraceLimit", 0);
  const error = new Error();
  Reflect.set(Error, "stackTraceLimit", limit);
  delete error.stack;
  return error;
}

function headingOf(error: Error): string {
  try {
    return Error.prototype.toString.call(error);
  } catch {
    return "Error";
  }
}
