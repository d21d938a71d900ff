/** The options of `ThreadFactory.process`. */
import { InvalidConfig } from "../../errors.ts";
import { builtIn, process } from "../../platform/process.ts";
import { childArguments, FIRST_FOLDER, isCompiled } from "../../platform/process/child_command.ts";
import { importFlags } from "../../platform/process/deno_flags.ts";
import { moduleFor } from "../../platform/threads/entry.ts";
import type { ThreadPermissions } from "../../platform/threads/spawn.ts";
import { optionNames, Validator } from "../../validate.ts";
import { checkEntry, LEAST_MEGABYTES, type ThreadOptions } from "../options.ts";
import { holds, permissionFlags } from "./permissions.ts";

const { resolve } = builtIn("node:path");
const { fileURLToPath } = builtIn("node:url");

/** The options of `ThreadFactory.process`. */
export interface ProcessOptions extends ThreadOptions {
  /** Megabytes that each process may take beyond the runtime's own, buffers included. Default: no limit. */
  readonly memoryLimit?: number;
  /** Replaces a process between tasks, once it has grown by this many megabytes. Default: never. */
  readonly recycleAbove?: number;
  /** Gets what the processes print, in place of the host's stdout and stderr. A piece may end in the middle of a line. */
  readonly onOutput?: (text: string, from: OutputSource) => void;
  /** Deno only. Default: those that the host holds in full. It is never more than the host has. */
  readonly permissions?: ThreadPermissions;
  /** Added to the host's environment. */
  readonly env?: Readonly<Record<string, string>>;
  /** Default: the host's. */
  readonly cwd?: string | URL;
  /** The runtime's flags for finding imports, such as `--import-map=…`. Default: the host's. */
  readonly flags?: ReadonlyArray<string>;
}

/** Where a piece of output comes from. */
export interface OutputSource {
  readonly thread: string;
  readonly stream: "stdout" | "stderr";
}

/** How one child is started. */
export interface Command extends Pick<ProcessOptions, "onOutput"> {
  readonly args: Array<string>;
  /** Absent for the host's. */
  readonly cwd: string | undefined;
  /** The same, if the child leaves it once its flags have been read. */
  readonly flagsFolder?: string;
  /** Added to the host's environment. */
  readonly env: Readonly<Record<string, string>>;
  /** Both in megabytes, or `Infinity`. */
  readonly memoryLimit: number;
  readonly recycleAbove: number;
}

const NAMES = optionNames<ProcessOptions>({
  memoryLimit: true,
  recycleAbove: true,
  onOutput: true,
  permissions: true,
  env: true,
  cwd: true,
  flags: true,
  entry: true,
});
const GRANTING = /^(-[^-c]|--(allow-|permission-set))/;
/** These of Node's and Bun's flags belong to one process only. */
const HOSTS_OWN = /^(-[eip]|--(eval|print|input-type|inspect|test|watch|hot|cwd))/;
const PERMISSION_MODEL = /^--((experimental-)?permission|allow-)/;

/** Throws `InvalidConfig`. So does the function that it gives, if the host has since given up a permission. */
export function planOf(options: ProcessOptions | undefined): () => Command {
  const check = new Validator("create processes"), isDeno = "Deno" in globalThis;
  // A slip here would leave the children every permission.
  for (const name in Object(options)) check.oneOf("options", name, NAMES);
  check.options(options, NAMES);
  const { permissions, env = {}, cwd, flags } = options ?? {};
  const memoryLimit = check.limit("memoryLimit", options?.memoryLimit ?? Infinity, LEAST_MEGABYTES);
  const recycleAbove = check.limit("recycleAbove", options?.recycleAbove ?? Infinity, 1);
  const onOutput = check.optionalFunction("onOutput", options?.onOutput);
  const isText = (value: unknown): boolean => typeof value === "string" && !value.includes("\0");
  if (typeof env !== "object" || env === null || Array.isArray(env)) check.refuse("env", "be an object", typeof env);
  for (const [name, value] of Object.entries(env)) {
    if (!isText(value) || !/^[^=\0]+$/.test(name)) {
      check.refuse(`env.${name}`, "be a string, with a plain name", typeof value);
    }
  }
  if (cwd instanceof URL ? cwd.protocol !== "file:" : cwd !== undefined && !isText(cwd)) {
    check.refuse("cwd", "be a path or a file URL", cwd);
  }
  if (flags !== undefined && !(Array.isArray(flags) && flags.every((flag) => isText(flag) && !GRANTING.test(flag)))) {
    check.refuse("flags", "be a list of strings, of which none grants a permission", flags);
  }
  if (!isDeno && permissions !== undefined) check.refuse("permissions", "be left out unless on Deno", permissions);
  checkHost();

  const folder = cwd instanceof URL || cwd?.startsWith("file:") ? fileURLToPath(cwd) : cwd ? resolve(cwd) : undefined;
  const imports = isDeno ? [...flags ?? importFlags()] : nodeFlags(flags), entry = checkEntry(check, options?.entry);
  const granted = (): Array<string> => isDeno ? permissionFlags(check, permissions, entry, folder) : [];
  const common = { env: { ...env }, memoryLimit, recycleAbove, onOutput };
  granted();
  return () => {
    // Node and Bun look for what the host's flags name, even a package, from the folder in which they start.
    const inherits = !isDeno && flags === undefined && (imports.length > 0 || "NODE_OPTIONS" in process.env);
    const target = folder ?? process.cwd(),
      moves = inherits && target !== FIRST_FOLDER && [target, FIRST_FOLDER].every(canEnter);
    const url = moduleFor("child", entry);
    const args = childArguments(url, [...imports, ...granted()], memoryLimit, moves ? target : undefined);
    return { ...common, args, ...moves ? { cwd: FIRST_FOLDER, flagsFolder: FIRST_FOLDER } : { cwd: folder } };
  };
}

function checkHost(): void {
  const refuse = (reason: string): never => {
    throw new InvalidConfig({ message: `Cannot create processes as ${reason}` });
  };
  if (isCompiled()) refuse("this program is compiled, so each child would run all of it again");
  if (!("Deno" in globalThis)) return;
  if (process.platform === "win32") refuse("Deno on Windows cannot give a child the pipes that it needs; use Node");
  if (!holds("run", process.execPath)) {
    refuse(`Deno was started without --allow-run, or --allow-run=${process.execPath}`);
  }
  if (!holds("env")) refuse("Deno was started without --allow-env, for every variable");
}

/** Flags that are given replace the host's, but not its permission model. */
function nodeFlags(given: ReadonlyArray<string> | undefined): Array<string> {
  const those = (isWanted: (flag: string) => boolean): Array<string> => {
    let isKept = false; // A flag's value may be the next word.
    return process.execArgv.filter((word) => isKept = word.startsWith("-") ? isWanted(word) : isKept);
  };
  const absolute = (word: string): string =>
    word.replace(/(?<=^--allow-fs-\w+=|^(?!-))[^*].*/, (path) => resolve(FIRST_FOLDER, path));
  return [
    ...given ?? those((flag) => !HOSTS_OWN.test(flag) && !PERMISSION_MODEL.test(flag)),
    ...those((flag) => PERMISSION_MODEL.test(flag)).map(absolute),
  ];
}

function canEnter(folder: string): boolean {
  return process.permission?.has("fs.read", folder) !== false && builtIn("node:fs").existsSync(folder);
}
