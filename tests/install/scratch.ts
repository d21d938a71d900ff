// Projects outside the repository, and the runtimes and bundlers that they are tried with.
import { assertEquals } from "@std/assert";
import { cpSync, existsSync } from "node:fs";
import { finished, pathOf, temporaryFolder } from "../support/process.ts";

export const EFFECT: string = JSON.parse(Deno.readTextFileSync(pathOf("deno.json"))).imports.effect;

const TOOLS = {
  bun: "1.5.0",
  esbuild: "0.28.2",
  node20: "npm:node@20.20.2",
  node22: "npm:node@22.24.0",
  node24: "npm:node@24.24.0",
  node26: "npm:node@26.15.1",
  vite: "8.4.6",
};
/** They take a gigabyte, so they are kept between runs. */
const TOOLS_FOLDER = pathOf("node_modules/.tools");

/** A folder `app`, in a temporary one, and the way to run commands there. `node` is Node 24. */
export function scratch(env: Record<string, string> = {}) {
  const folder = temporaryFolder(), app = `${folder.path}/app`;
  Deno.mkdirSync(app);
  const programOf = async (command: string) =>
    /^node\d+$/.test(command) ? `${await tools()}/${command}/bin/node` : command;
  async function start(command: string, ...args: Array<string>) {
    const modules = await tools(),
      bins = [`${modules}/node24/bin`, `${modules}/.bin`, Deno.execPath().replace(/.[^/]*$/, "")];
    return spawn(await programOf(command), args, app, { PATH: [...bins, Deno.env.get("PATH")].join(":"), ...env });
  }
  const attempt = async (command: string, ...args: Array<string>) => finished(await start(command, ...args));
  return {
    ...folder,
    app,
    programOf,
    start,
    attempt,
    /** Gives the output of a command that must succeed. */
    run: async (command: string, ...args: Array<string>) => succeeded(await attempt(command, ...args), command, args),
    write: (file: string, text: string) => Deno.writeTextFileSync(`${app}/${file}`, text),
    copy: (from: string, to = "") => cpSync(pathOf(from), `${app}/${to}`, { recursive: true }),
  };
}

export type Scratch = ReturnType<typeof scratch>;

/** Installs the package as npm would, with the lowest `effect` that it declares. `plain` leaves its modules apart. */
export async function installTarball(app: Scratch, how: "merged" | "plain" = "merged", others: Array<string> = []) {
  const tarball = `${app.path}/spindle.tgz`, config = ["--config", pathOf("deno.json")];
  if (how === "merged") await app.run("deno", "task", ...config, "pack", tarball);
  else await app.run("deno", "pack", "--allow-dirty", ...config, "--output", tarball);
  app.write("package.json", `{ "type": "module" }`);
  await app.run(
    "npm",
    "install",
    "--no-audit",
    "--no-fund",
    "../spindle.tgz",
    EFFECT.replace(/npm:|\^/g, ""),
    ...others,
  );
}

let installing: Promise<string> | undefined;

/** Their `node_modules`. */
export function tools() {
  return installing ??= (async () => {
    const manifest = JSON.stringify({ dependencies: TOOLS }), done = `${TOOLS_FOLDER}/installed`;
    if (!existsSync(done) || Deno.readTextFileSync(done) !== manifest) {
      Deno.mkdirSync(TOOLS_FOLDER, { recursive: true });
      Deno.writeTextFileSync(`${TOOLS_FOLDER}/package.json`, manifest);
      const args = ["install", "--no-audit", "--no-fund"];
      succeeded(await finished(spawn("npm", args, TOOLS_FOLDER, {})), "npm", args);
      Deno.writeTextFileSync(done, manifest);
    }
    return `${TOOLS_FOLDER}/node_modules`;
  })();
}

function spawn(program: string, args: Array<string>, cwd: string, env: Record<string, string>) {
  const options = {
    args,
    cwd,
    env: { NO_COLOR: "1", ...env },
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
  } as const;
  return new Deno.Command(program, { ...options, signal: AbortSignal.timeout(600_000) }).spawn();
}

function succeeded(
  { code, stdout, stderr }: Awaited<ReturnType<typeof finished>>,
  command: string,
  args: Array<string>,
) {
  assertEquals(code, 0, `${command} ${args.join(" ")}\n${stdout.slice(-1000)}\n${stderr.slice(-5000)}`);
  return stdout;
}
