/** Makes an error whose stack would say nothing. Recording that takes most of the time that an error costs. */
export function withoutStack<T extends Error>(make: () => T): T {
  const limit = Reflect.get(Error, "stackTraceLimit");
  // Unlike an assignment, this does not throw where the built-ins are frozen.
  Reflect.set(Error, "stackTraceLimit", 0);
  try {
    return make();
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit);
  }
}
