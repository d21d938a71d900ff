/** Stands in for `jsr:@std/assert` where JSR cannot be reached. Only its real names and signatures belong here. */
import strict from "node:assert/strict";
import { inspect } from "node:util";

// deno-lint-ignore no-explicit-any
type Class<T> = abstract new (...args: any[]) => T;

export function assert(expr: unknown, msg = ""): asserts expr {
  strict.ok(expr, msg || "Expected a truthy value");
}

export function assertEquals<T>(actual: T, expected: T, msg?: string): void {
  try {
    strict.deepEqual(actual, expected);
  } catch (error) {
    if (msg !== undefined) (error as Error).message = `${msg}\n${(error as Error).message}`;
    throw error;
  }
}

export function assertStrictEquals<T>(actual: unknown, expected: T, msg?: string): asserts actual is T {
  assert(Object.is(actual, expected), msg ?? `Expected ${inspect(actual)} to be ${inspect(expected)}`);
}

export function assertInstanceOf<T>(actual: unknown, expectedType: Class<T>, msg?: string): asserts actual is T {
  if (!(actual instanceof expectedType)) strict.fail(msg ?? `Expected a ${expectedType.name}: ${inspect(actual)}`);
}

export function assertStringIncludes(actual: string, expected: string, msg?: string): void {
  assert(actual.includes(expected), msg ?? `Expected ${JSON.stringify(actual)} to include ${JSON.stringify(expected)}`);
}

function checked<E extends Error>(error: unknown, ErrorClass?: Class<E>, msgIncludes?: string): E {
  if (ErrorClass !== undefined) assertInstanceOf(error, ErrorClass);
  if (msgIncludes !== undefined) assertStringIncludes((error as E).message, msgIncludes);
  return error as E;
}

export function assertThrows<E extends Error>(fn: () => unknown, ErrorClass?: Class<E>, msgIncludes?: string): E {
  try {
    fn();
  } catch (error) {
    return checked(error, ErrorClass, msgIncludes);
  }
  return strict.fail("Expected the function to throw");
}

export function assertRejects<E extends Error>(
  fn: () => PromiseLike<unknown>,
  ErrorClass?: Class<E>,
  msgIncludes?: string,
): Promise<E> {
  return Promise.resolve(fn()).then(
    () => strict.fail("Expected the function to reject"),
    (error) => checked(error, ErrorClass, msgIncludes),
  );
}
