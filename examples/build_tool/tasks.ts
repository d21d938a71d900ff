import { readFileSync } from "node:fs";
import { type Callback, defineTasks } from "@spindle/executor/task";

/** A real tool would use a parser. */
const IMPORT = /^((?:import|export)\b[^;"]*?\bfrom |import )"([^"]+)"/gm;

export interface Source {
  readonly path: string;
  /** Gives the name that an import has in the output. */
  readonly resolve: Callback<[specifier: string], string>;
}

export const tasks = defineTasks(import.meta, {
  /** Gives a module's text with its imports renamed. */
  async compile({ path, resolve }: Source) {
    const text = readFileSync(path, "utf8");
    const names = await Promise.all(Array.from(text.matchAll(IMPORT), ([, , specifier]) => resolve(specifier)));
    return text.replace(IMPORT, (_, start) => start + JSON.stringify(names.shift()));
  },
});
