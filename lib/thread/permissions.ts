/** The permissions of a child Deno, which are never more than the host's. */
import { fileURLToPath } from "node:url";
import { resolve } from "node:path";
import { mainFolder } from "../platform/child_command.ts";
import { IS_BUNDLED } from "../platform/entry.ts";
import type { ThreadPermissions } from "../platform/spawn.ts";
import type { Validator } from "../validate.ts";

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
const USUAL_HOSTS = "jsr.io deno.land esm.sh cdn.jsdelivr.net raw.githubusercontent.com gist.githubusercontent.com";

/** True if the host has all of a permission, or of one part of it. */
export function holds(name: Name, part?: string): boolean {
  const { state, partial } = Deno.permissions.querySync({ name, [PARTS[name]]: part } as Deno.PermissionDescriptor);
  return state === "granted" && !partial;
}

/** Throws `InvalidConfig` if `wanted` is malformed, or asks for what the host lacks. */
export function permissionFlags(check: Validator, wanted: ThreadPermissions = "inherit"): Array<string> {
  if (typeof wanted !== "object" || wanted === null) check.oneOf("permissions", wanted, ["inherit", "none"]);
  else for (const name in wanted) check.oneOf("permissions", name, NAMES);
  return NAMES.flatMap((name) => {
    const parts = partsOf(check, name, typeof wanted === "object" ? wanted[name] : wanted === "inherit" && wanted);
    if (parts === "all") return `--allow-${name}`;
    if (parts.length === 0) return name === "import" ? "--deny-import" : [];
    // Deno reads two commas as one that is part of a name.
    return `--allow-${name}=${parts.map((part) => part.replaceAll(",", ",,")).join()}`;
  });
}

function partsOf(check: Validator, name: Name, wanted: unknown = false): "all" | Array<string> {
  const setting = `permissions.${name}`, rule = `be held by the host too (--allow-${name})`;
  if (wanted === true && !holds(name)) check.refuse(setting, rule, wanted);
  if (wanted === true || (wanted === "inherit" && holds(name))) return "all";
  const implied = impliedParts(name, wanted === "inherit").filter((part) => holds(name, part));
  if (wanted === false || wanted === "inherit") return implied;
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
function impliedParts(name: Name, inherits: boolean): Array<string> {
  const folders = [new URL(IS_BUNDLED ? "./" : "../", import.meta.url), ...inherits ? [mainFolder()] : []];
  if (name === "read") {
    return [
      ...folders.flatMap((url) => url.protocol === "file:" ? fileURLToPath(url) : []),
      ...inherits ? [resolve()] : [],
    ];
  }
  if (name !== "import") return [];
  const own = folders.flatMap(({ host, port, protocol }) =>
    host ? port ? host : `${host}:${protocol === "http:" ? 80 : 443}` : []
  );
  return [...own, ...USUAL_HOSTS.split(" ").map((host) => `${host}:443`)];
}
