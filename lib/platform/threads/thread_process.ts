import { process } from "../process.ts";

/**
 * Makes a thread's `process` stand for the host's. The runtime gives a thread its own `argv`. And a signal that a
 * thread listens for no longer ends a Deno process, whereas on Node only the host hears signals.
 */
export function deferToHost(argv: ReadonlyArray<string>): void {
  process.argv = [...argv];
  // `process.on` goes through these too.
  if ("Deno" in globalThis) Object.assign(Deno, { addSignalListener() {}, removeSignalListener() {} });
}

/** The same as source text, with `process` and `argv` in scope, for before an entry is imported. */
export const DEFER_TO_HOST =
  `process.argv = argv; if (globalThis.Deno) Object.assign(Deno, { addSignalListener() {}, removeSignalListener() {} });`;
