/**
 * `/^(a+)+$/` takes for ever to refuse this. Bun gives up after half a second, and cannot stop a thread until then. On a
 * busy machine the pool would abandon that thread, so Bun gets a short text, to be matched again and again.
 */
export const MISMATCH = `${"a".repeat("Bun" in globalThis ? 16 : 60)}!`;
