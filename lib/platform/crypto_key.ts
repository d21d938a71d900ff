/** A page that is not served securely has no such class. */
export function isKey(value: unknown): boolean {
  return "CryptoKey" in globalThis && value instanceof CryptoKey;
}

/** True for a `CryptoKey` that came from another thread, which Deno silently clones into an empty object. */
export function isUncopyableKey(value: object): boolean {
  return isKey(value) && !isKey(structuredClone([value])[0]);
}
