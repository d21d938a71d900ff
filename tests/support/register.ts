/** Under a runtime other than Deno, the tests are only listed here, for `tests/runtimes/suite.ts` to run. */
export const listed: Array<{ name: string; fn: () => unknown }> = [];

/** `Deno.test`, for the files that other runtimes run too. */
export function register(name: string, fn: () => unknown, sanitizes?: true) {
  if (!("Deno" in globalThis)) listed.push({ name, fn });
  else Deno.test({ name, fn: fn as () => void, sanitizeOps: sanitizes, sanitizeResources: sanitizes });
}
