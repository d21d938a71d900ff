/** The permissions of a child Deno, which are never more than the host's. */
import { builtIn } from "../../platform/process.ts";
import { mainFolder } from "../../platform/process/child_command.ts";
import { IS_BUNDLED, ownUrl } from "../../home.ts";
import type { ThreadPermissions } from "../../platform/threads/spawn.ts";
import type { Validator } from "../../validate.ts";

const { isAbsolute, relative, resolve } = builtIn("node:path");
const { fileURLToPath } = builtIn("node:url");

/** Each permission, with the key under which Deno asks about one part of it. */
const PARTS = {
  read: "path",
  write: "path",
  ffi: "path",
  net: "host",
  import: "host",
  env: "variable",
  sys: "kind",
  run: "command",
} as const;
type Name = keyof typeof PARTS;
const NAMES = Object.keys(PARTS) as Array<Name>;

/** Deno allows imports from these unless it is told otherwise. */
const USUAL_HOSTS =
  "jsr.io deno.land esm.sh raw.esm.sh cdn.jsdelivr.net raw.githubusercontent.com gist.githubusercontent.com";

/** True if the host has all of a permission, or of one part of it. */
export function holds(name: Name, part?: string): boolean {
  const { state, partial } = Deno.permissions.querySync({ name, [PARTS[name]]: part } as Deno.PermissionDescriptor);
  return state === "granted" && !partial;
}

/** Throws `InvalidConfig` if `wanted` is malformed, or asks for what the host lacks. */
export function permissionFlags(
  check: Validator,
  wanted: ThreadPermissions = "inherit",
  entry?: string,
  cwd?: string,
): Array<string> {
  if (typeof wanted !== "object" || wanted === null) check.oneOf("permissions", wanted, ["inherit", "none"]);
  else for (const name in wanted) check.oneOf("permissions", name, NAMES);
  return NAMES.flatMap((name) => {
    const own = typeof wanted === "object" ? wanted[name] : wanted === "inherit" && wanted;
    const parts = partsOf(check, name, own, entry);
    if (parts === "all") return `--allow-${name}`;
    // Without `--allow-import`, Deno allows its usual hosts in spite of `--deny-import`.
    if (parts.length === 0) return name === "import" ? ["--allow-import", "--deny-import"] : [];
    const rule = "have no comma, which Deno cannot grant unless the child's 'cwd' is in the folder that has it";
    const words = parts.map((part) => withoutComma(part, cwd) ?? check.refuse(`permissions.${name}`, rule, part));
    return `--allow-${name}=${words.join()}`;
  });
}

/** Deno splits a list at every comma. But it resolves a relative path, from the real path of its working folder. */
function withoutComma(part: string, cwd: string | undefined): string | undefined {
  try {
    if (part.includes(",") && isAbsolute(part)) part = `./${relative(cwd ? Deno.realPathSync(cwd) : ".", part)}`;
  } catch { /* The folder is missing, or the host may not read it. */ }
  return part.includes(",") ? undefined : part;
}

function partsOf(check: Validator, name: Name, wanted: unknown, entry?: string): "all" | Array<string> {
  const setting = `permissions.${name}`, rule = `be held by the host too (--allow-${name})`;
  if (wanted === true && !holds(name)) check.refuse(setting, rule, wanted);
  if (wanted === true || (wanted === "inherit" && holds(name))) return "all";
  const implied = impliedParts(name, wanted, entry).filter((part) => holds(name, part));
  if (wanted === undefined || wanted === false || wanted === "inherit") return implied;
  if (!Array.isArray(wanted) || wanted.some((part) => !(part instanceof URL) && (typeof part !== "string" || !part))) {
    return check.refuse(setting, `be true, false, "inherit" or a list of names`, wanted);
  }
  const parts = wanted.map((part) =>
    partOf(name, part) ?? check.refuse(setting, "have only names that Deno knows", part)
  );
  for (const part of parts) {
    if (!holds(name, part)) check.refuse(setting, rule, part);
    // Deno does not say if some of a host's ports, or of a range of hosts, are denied.
    if (PARTS[name] === "host" && !holds(name) && !/^[^*/]+:\d+$/.test(part)) {
      check.refuse(setting, `name each host with its port, as the host has only some of --allow-${name}`, part);
    }
  }
  return [...implied, ...parts];
}

/** Undefined if it is malformed. */
function partOf(name: Name, given: string | URL): string | undefined {
  try {
    const part = given instanceof URL ? fileURLToPath(given) : PARTS[name] === "path" ? resolve(given) : given;
    holds(name, part);
    return part;
  } catch {
    return undefined;
  }
}

/** What a child needs to load Spindle; and if it inherits from a host that has only parts, to load the program. */
function impliedParts(name: Name, wanted: unknown, entry: string | undefined): Array<string> {
  const inherits = wanted === "inherit";
  const urls = [
    ...IS_BUNDLED ? [] : ["lib/", "mod"].map((path) => new URL(ownUrl(path))),
    ...entry === undefined ? [] : [new URL(entry)],
    ...inherits ? [mainFolder()] : [],
  ];
  if (name === "read") {
    const files = urls.flatMap((url) => url.protocol === "file:" ? fileURLToPath(url) : []);
    return [...IS_BUNDLED ? withChunks(files) : files, ...inherits ? [resolve()] : []];
  }
  if (name !== "import") return [];
  const own = urls.flatMap(({ host, port, protocol }) =>
    host ? port ? host : `${host}:${protocol === "http:" ? 80 : 443}` : []
  );
  return [...own, ...inherits || wanted === undefined ? USUAL_HOSTS.split(" ").map((host) => `${host}:443`) : []];
}

/** A bundle may be split into files that import one another. Its folder may hold anything else too, such as a `.env`. */
function withChunks(files: Array<string>): Set<string> {
  const found = new Set(files);
  for (const file of found) {
    try {
      const code = holds("read", file) ? Deno.readTextFileSync(file) : "";
      for (const [, path] of code.matchAll(/\b(?:from|import\(?)\s*["'`](\.[^"'`]+\.m?js)["'`]/g)) {
        found.add(resolve(file, "..", path));
      }
    } catch { /* It is a folder, or missing, and then the child says so. */ }
  }
  return found;
}
