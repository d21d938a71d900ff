/** A page has shared memory only if it is cross-origin isolated. This file loads nothing, as task modules import it. */

export const HAS_SHARED_MEMORY: boolean = "SharedArrayBuffer" in globalThis;

/** The end of an error's message. */
export const NEEDS_ISOLATION: string = "shared memory needs a page that is served with the headers " +
  '"Cross-Origin-Opener-Policy: same-origin" and "Cross-Origin-Embedder-Policy: require-corp"';

/** Without shared memory it is a plain buffer, on which all of `Atomics` works but waiting. Posting that copies it. */
export function newSharedBuffer(bytes: number): SharedArrayBuffer {
  return HAS_SHARED_MEMORY ? new SharedArrayBuffer(bytes) : new ArrayBuffer(bytes) as unknown as SharedArrayBuffer;
}
