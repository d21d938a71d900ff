const errors: Partial<Pick<ErrorConstructor, "prepareStackTrace">> = Error;

/**
 * Stacks that are first read during `read` end above the first frame of the module at `url`. Deno takes 5 µs to write
 * each frame, which for the pool's own is more than all the rest of a failed task.
 */
export function withStacksAbove<A>(url: string, read: () => A): A {
  if (!("Deno" in globalThis) || errors.prepareStackTrace !== undefined || Object.isFrozen(Error)) return read();
  errors.prepareStackTrace = (error, frames) => {
    let stack = Error.prototype.toString.call(error);
    for (const frame of frames) {
      if (frame.getScriptNameOrSourceURL() === url) break;
      stack += `\n    at ${frame}`;
    }
    return stack;
  };
  try {
    return read();
  } finally {
    errors.prepareStackTrace = undefined;
  }
}
