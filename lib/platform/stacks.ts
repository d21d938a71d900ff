import { IS_BUNDLED, ownUrl } from "../home.ts";
import { IS_BROWSER } from "./process.ts";
import { isError } from "./realms.ts";

const errors: Partial<Pick<ErrorConstructor, "prepareStackTrace">> = Error;

/** Bun's frames have paths, and the others' have URLs. */
const OWN_FOLDER = "Bun" in globalThis ? decodeURI(ownUrl("lib/").replace("file://", "")) : ownUrl("lib/"),
  OF_RUNTIME =
    /^ +at (?:<anonymous>:1:1|(?:.* \()?(?:node:internal|ext:|data:)|.*\/effect\/(?:[\d.]+\/)?(?:src|dist)\/)/;

/**
 * Stacks that are first read during `read` end where the module at `url` has called a user's code. Writing the frames
 * below that takes Deno longer than all the rest of a failed task, and Node a quarter of its time.
 */
export function withStacksAbove<A>(url: string, read: () => A): A {
  // In a bundle, the handler has that URL too. Bun gives no URLs.
  if (IS_BROWSER || IS_BUNDLED || "Bun" in globalThis || Object.isFrozen(Error)) return read();
  const before = errors.prepareStackTrace, write = before ?? ("Deno" in globalThis ? writeAsDeno : undefined);
  if (write === undefined) return read();
  errors.prepareStackTrace = (error, frames) => write.call(Error, error, framesAbove(url, frames));
  try {
    return read();
  } finally {
    errors.prepareStackTrace = before;
  }
}

/** In the npm package, that module also has functions that a user's code calls, and which may be the ones to throw. */
function framesAbove(url: string, frames: Array<NodeJS.CallSite>): Array<NodeJS.CallSite> {
  let isBelowUser = false;
  const end = frames.findIndex((frame) => {
    const script = frame.getScriptNameOrSourceURL();
    if (script === url) return isBelowUser;
    isBelowUser ||= script?.startsWith(OWN_FOLDER) === false;
    return false;
  });
  return end < 0 ? frames : frames.slice(0, end);
}

let lastScript = { url: "", path: "" };

/** Unlike Node, Deno does not show the function with which it writes a stack. */
function writeAsDeno(error: Error, frames: Array<NodeJS.CallSite>): string {
  let stack = headingOf(error);
  for (const frame of frames) {
    const url = frame.getScriptNameOrSourceURL() ?? "";
    if (url !== lastScript.url) lastScript = { url, path: url.startsWith("file:") ? decodeURI(url.slice(7)) : "" };
    // A frame gives a path where a stack has a URL.
    const text = frame.toString(), { path } = lastScript, at = path === "" ? -1 : text.indexOf(path);
    stack += `\n    at ${at < 0 ? text : text.slice(0, at) + url + text.slice(at + path.length)}`;
  }
  return stack;
}

/** A longer stack gets no more frames, or an error that rises through 100,000 subtasks would take quadratic time. */
const LONGEST_STACK = 10_000;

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

/** Gives what `make` does, while errors collect no frames. Without `hasHeading`, V8 skips their stacks altogether. */
function withoutFrames<A>(make: () => A, hasHeading = true): A {
  const limit = Error.stackTraceLimit;
  Reflect.set(Error, "stackTraceLimit", hasHeading ? 0 : undefined);
  try {
    return make();
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit);
  }
}

/** The error that `make` gives, with only its heading for a stack. Bun would give it none at all. */
export function framelessError<E extends Error>(make: () => E): E {
  const error = withoutFrames(make);
  if (error.stack !== undefined) return error;
  return Object.defineProperty(error, "stack", { value: headingOf(error), writable: true, configurable: true });
}

/** A real error with no `stack`. Collecting one takes Node a fifth of the time of a failed task. */
export function stacklessError(): Error {
  const error = withoutFrames(() => new Error(), false);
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
