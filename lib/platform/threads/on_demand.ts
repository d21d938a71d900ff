/**
 * Imports a module that most threads never need. Deno reads all that a literal `import("…")` leads to as each thread
 * starts, and resolves its npm packages. For Effect that takes 5 ms, even if the import is never made.
 */
export function importOnDemand<Module>(url: string): Promise<Module> {
  return import(url);
}
