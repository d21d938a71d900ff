/** Why a value cannot cross, and where in it the trouble is. */
import { isError } from "../platform/realms.ts";

/** Why a value cannot cross threads unchanged. */
export class Uncloneable extends Error {
  /** The steps from the root to the value, innermost first. */
  readonly path: Array<string> = [];
  /** What the path starts from, if not from the value that was given. */
  root: string | undefined;

  /** The reason with the path in front, starting from `root`. */
  describe(root: string): string {
    const steps = this.path.toReversed();
    if (steps.length > 24) steps.splice(12, steps.length - 24, "…");
    return `${this.root ?? root}${steps.join("")} ${this.message}`;
  }
}

/** Adds a step to the path of an error from further in, which may be one that a getter threw. */
export function within(step: string, error: unknown): Uncloneable {
  const reason = isError(error) ? error.message : typeof error;
  const refusal = error instanceof Uncloneable
    ? error
    : new Uncloneable(`cannot be read (${reason})`, { cause: error });
  refusal.path.push(step);
  return refusal;
}

export function symbolRefused(key: symbol): Uncloneable {
  return new Uncloneable(`has the key ${key.toString()}, which cannot be sent; use a string key`);
}

export function stepTo(key: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

/** Adds the path to the first part of `root` that `isIt` is true of. For a refusal that comes after the walk. */
export function located(refusal: Uncloneable, root: unknown, isIt: (part: unknown) => boolean): Uncloneable {
  const paths = new Map<unknown, string>([[root, ""]]);
  for (const [part, path] of paths) {
    if (isIt(part)) return within(path, refusal);
    for (
      const [key, { value }] of ArrayBuffer.isView(part) ? [] : Object.entries(Object.getOwnPropertyDescriptors(part))
    ) {
      if (Object(value) === value && !paths.has(value)) {
        paths.set(value, path + (Array.isArray(part) ? `[${key}]` : stepTo(key)));
      }
    }
  }
  return refusal;
}
