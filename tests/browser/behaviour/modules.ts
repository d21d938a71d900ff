/** By URL, the way to import each test and each of their modules. `build.ts` fills this in. */
const MODULES: Record<string, () => Promise<unknown>> = {};

export const importByUrl = (url: string) => MODULES[url]?.() ?? Promise.reject(new Error(`No module ${url}`));
Object.assign(globalThis, { importByUrl });
