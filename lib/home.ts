/** Where this copy of Spindle is. This file loads nothing, since every task module imports it. */

/** The package's folder and its files' extension, if this is in its own file or in one of the npm package's parts. */
const HOME = /^(.*\/)lib\/(?:home|spindle\.part\.\w+)(\.[jt]s)(\?|$)/.exec(import.meta.url);

/** True if a bundler has merged Spindle into other modules. */
export const IS_BUNDLED: boolean = HOME === null;

/** The URL of one of the package's modules or folders, from its path without an extension. Empty in a bundle. */
export function ownUrl(path: string): string {
  return HOME === null ? "" : HOME[1] + path + (path.endsWith("/") ? "" : HOME[2]);
}

/**
 * A loader may evaluate the package twice in one thread, as for `import` and for `require`. Gives the value that the
 * first evaluation made, so that each understands the other's tasks.
 */
export function once<A>(name: string, value: A): A {
  if (HOME === null) return value;
  const key = Symbol.for(`${HOME[1]}#${name}`);
  if (!(key in globalThis)) Object.defineProperty(globalThis, key, { value });
  return Reflect.get(globalThis, key);
}
