/** The flags with which a child Deno resolves imports as this one does. Deno leaves `process.execArgv` empty. */
import { builtIn } from "../process.ts";
import { FIRST_FOLDER } from "./child_command.ts";

const { resolve } = builtIn("node:path");

const WITH_PATH = ["-c", "--config", "--import-map", "--lock", "--cert"];
const WITH_WORD = ["--conditions", "--node-modules-linker", "--min-dep-age"];
const ALONE =
  /^--(no-(config|lock|remote|npm)|cached-only|sloppy-imports|frozen(-lockfile)?|node-modules-dir|vendor|unstable-[\w-]+)(=|$)/;

/** Picks them from the words of a command line, without the program's own arguments. */
export function importFlagsIn(words: ReadonlyArray<string>): Array<string> {
  return words.flatMap((word, i) => {
    if (ALONE.test(word)) return word;
    const [name, ...attached] = word.split("="), isPath = WITH_PATH.includes(name);
    const value = attached.length > 0 ? attached.join("=") : words[i + 1];
    if ((!isPath && !WITH_WORD.includes(name)) || value === undefined || value.startsWith("-")) return [];
    const isRelative = isPath && !/^\w\w+:/.test(value);
    return `${name === "-c" ? "--config" : name}=${isRelative ? resolve(FIRST_FOLDER, value) : value}`;
  });
}

/**
 * Those of this process, if the system shows its command line: as a file to one that has every permission, or by `ps`.
 * Otherwise the host may have been forbidden to download, or to change its lock file, so the child is.
 */
export function importFlags(): Array<string> {
  const isGranted = (name: Deno.PermissionName): boolean => Deno.permissions.querySync({ name }).state === "granted";
  const may = (["read", "write", "net", "env", "sys", "run", "ffi"] as const).every(isGranted);
  const ways = [
    () => may ? Deno.readTextFileSync("/proc/self/cmdline").split("\0").slice(0, -1 - Deno.args.length) : undefined,
    () => {
      if (Deno.permissions.querySync({ name: "run", command: "ps" }).state !== "granted") return undefined;
      const { stdout } = new Deno.Command("ps", { args: ["-ww", "-o", "args=", "-p", String(Deno.pid)] }).outputSync();
      const wordsOf = (text: string): Array<string> => text.match(/\S+/g) ?? [];
      const words = wordsOf(new TextDecoder().decode(stdout));
      return words.slice(0, words.length - wordsOf(Deno.args.join(" ")).length);
    },
  ];
  for (const way of ways) {
    try {
      const words = way();
      if (words?.length) return importFlagsIn(words);
    } catch { /* This system has no such file or program. */ }
  }
  return ["--frozen", "--cached-only"];
}
