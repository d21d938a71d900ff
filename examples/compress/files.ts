import { join } from "node:path";

const SKIPPED = new Set([".git", "node_modules"]);

/** The files under a folder, without following links. A subfolder that cannot be read is reported and passed over. */
export function filesUnder(folder: string): Array<string> {
  return [...Deno.readDirSync(folder)].flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory || SKIPPED.has(entry.name)) return entry.isFile ? [path] : [];
    try {
      return filesUnder(path);
    } catch (error) {
      console.error(`Skipping ${path}: ${reasonOf(error)}`);
      return [];
    }
  });
}

/** Why a file or folder could not be read, without the error code and the path that Deno adds. */
export function reasonOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).replace(/ \(os error.*/s, "");
}
