import type Process from "node:process";

/** Importing `node:process` reads each of its properties, which takes Node 4 ms in every thread. */
export const process: typeof Process = globalThis.process;
