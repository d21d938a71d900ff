import { IS_BUNDLED, ownUrl } from "../home.ts";
import { isError } from "./realms.ts";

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

/** A longer stack gets no more frames, or an error that rises through 100,000 subtasks would take quadratic time. */
const LONGEST_STACK = 10_000;
const OWN_FOLDER = ownUrl("lib/"),
  OF_RUNTIME =
    /^ +at (?:<anonymous>:1:1|(?:.* \()?(?:node:internal|ext:|data:)|.*\/effect\/(?:[\d.]+\/)?(?:src|dist)\/)/;

const isFrame = (line: string): boolean => line.startsWith("    at ");
const isOwn = (line: string): boolean => !IS_BUNDLED && isFrame(line) && line.includes(OWN_FOLDER);

/** The frames of a stack that are not Spindle's, Effect's or the runtime's, each after a line break. */
export function usersFrames(stack: string): string {
  return stack.split("\n").map((line) => isFrame(line) && !isOwn(line) && !OF_RUNTIME.test(line) ? `\n${line}` : "")
    .join("");
}

/** Ends the stack of an error that has crossed from a thread with a frame that says `where`, in place of Spindle's own. */
export function addFrame(error: unknown, where: string): void {
  const stack = isError(error) ? error.stack : undefined;
  if (typeof stack !== "string" || stack.length > LONGEST_STACK) return;
  const kept = IS_BUNDLED || !stack.includes(OWN_FOLDER)
    ? stack
    : stack.split("\n").filter((line) => !isOwn(line)).join("\n");
  Reflect.set(error as Error, "stack", `${kept}\n    at ${where}`);
}

/** Gives what `make` does, while errors collect no frames. */
export function withoutFrames<A>(make: () => A): A {
  const limit = Error.stackTraceLimit;
  Reflect.set(Error, "stackTraceLimit", 0);
  try {
    return make();
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit);
  }
}

/** A real error with no `stack`. Collecting one takes Node a fifth of the time of a failed task. */
export function stacklessError(): Error {
  const error = withoutFrames(() => new Error());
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
