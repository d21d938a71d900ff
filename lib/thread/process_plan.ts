/** The options of `ThreadFactory.process`. */
import { resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { InvalidConfig } from "../errors.ts";
import { childArguments, isCompiled } from "../platform/child_command.ts";
import { importFlags } from "../platform/deno_flags.ts";
import { moduleFor } from "../platform/entry.ts";
import type { ThreadPermissions } from "../platform/spawn.ts";
import { CHILD_URL } from "../runner/child.ts";
import { optionNames, Validator } from "../validate.ts";
import { checkEntry, type ThreadOptions } from "./options.ts";
import { holds, permissionFlags } from "./permissions.ts";

/** The options of `ThreadFactory.process`. */
export interface ProcessOptions extends ThreadOptions {
  /** Megabytes that each process may take beyond the runtime's own, buffers included. Default: no limit. */
  readonly memoryLimit?: number;
  /** Deno only. Default: those that the host holds in full. It is never more than the host has. */
  readonly permissions?: ThreadPermissions;
  /** Added to the host's environment. */
  readonly env?: Readonly<Record<string, string>>;
  /** Default: the host's. */
  readonly cwd?: string | URL;
  /** The runtime's flags for finding imports, such as `--import-map=…`. Default: the host's. */
  readonly flags?: ReadonlyArray<string>;
}

/** How each of a pool's child processes is started. */
export interface ProcessPlan {
  /** The runtime's arguments. Throws `InvalidConfig` if the host has given up a permission that they would grant. */
  args(): Array<string>;
  /** Added to the host's environment. */
  readonly env: Readonly<Record<string, string>>;
  /** Absent for the host's. */
  readonly cwd: string | undefined;
  /** In megabytes, or `Infinity`. */
  readonly memoryLimit: number;
}

const NAMES = optionNames<ProcessOptions>({
  memoryLimit: true,
  permissions: true,
  env: true,
  cwd: true,
  flags: true,
  entry: true,
});
const LEAST_MEGABYTES = 32;
/** V8 collects harder as its heap nears this share of the limit. Without one, garbage alone could pass it. */
const HEAP_SHARE = 0.75;
const GRANTING = /^(-[^-c]|--(allow-|permission-set))/;
/** These of Node's flags belong to one process only. */
const HOSTS_OWN = /^(-[eip]|--(eval|print|input-type|inspect|test|watch))/;

/** Throws `InvalidConfig`. */
export function planOf(options: ProcessOptions | undefined): ProcessPlan {
  const check = new Validator("create processes"), isDeno = "Deno" in globalThis;
  // A slip here would leave the children every permission.
  for (const name in Object(options)) check.oneOf("options", name, NAMES);
  check.options(options, NAMES);
  const { permissions, env = {}, cwd, flags } = options ?? {};
  const memoryLimit = check.limit("memoryLimit", options?.memoryLimit ?? Infinity, LEAST_MEGABYTES);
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

  const imports = [...flags ?? (isDeno ? importFlags() : nodeFlags())], heap = Math.ceil(HEAP_SHARE * memoryLimit);
  const entry = checkEntry(check, options?.entry);
  const granted = (): Array<string> => isDeno ? permissionFlags(check, permissions) : [];
  const args = (): Array<string> =>
    childArguments(moduleFor("child", CHILD_URL, entry), [...imports, ...granted()], heap);
  granted();
  return {
    args,
    env: { ...env },
    cwd: cwd instanceof URL || cwd?.startsWith("file:") ? fileURLToPath(cwd) : cwd && resolve(cwd),
    memoryLimit,
  };
}

function checkHost(): void {
  const refuse = (reason: string): never => {
    throw new InvalidConfig({ message: `Cannot create processes as ${reason}` });
  };
  if (isCompiled()) refuse("this program is compiled, so each child would run all of it again");
  if (!("Deno" in globalThis)) return;
  if (!holds("run", process.execPath)) {
    refuse(`Deno was started without --allow-run, or --allow-run=${process.execPath}`);
  }
  if (!holds("env")) refuse("Deno was started without --allow-env, for every variable");
}

/** A flag's value may be the next word. */
function nodeFlags(): Array<string> {
  let isKept = true;
  return process.execArgv.filter((word) => isKept = word.startsWith("-") ? !HOSTS_OWN.test(word) : isKept);
}
