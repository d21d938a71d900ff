/** True for a `CryptoKey` that came from another thread, which Deno silently clones into an empty object. */
export function isUncopyableKey(value: object): boolean {
  return value instanceof CryptoKey && !(structuredClone([value])[0] instanceof CryptoKey);
}
