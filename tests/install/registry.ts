import { createHash } from "node:crypto";
import { pathOf, sourceFiles } from "../support/process.ts";

/** Serves the package on loopback as JSR would: a few static files, with the import map written into the sources. */
export function serveRegistry() {
  const { name, version, exports, imports } = JSON.parse(Deno.readTextFileSync(pathOf("deno.json")));
  const sources = ["mod.ts", ...sourceFiles("lib", ".ts")].map((file) => [
    `/${file}`,
    Deno.readTextFileSync(pathOf(file)).replace(/"effect(\/\w+)"/g, `"${imports.effect}$1"`),
  ]);
  const manifest = Object.fromEntries(sources.map(([path, text]) => [path, {
    size: new TextEncoder().encode(text).length,
    checksum: `sha256-${createHash("sha256").update(text).digest("hex")}`,
  }]));
  const files = new Map<string, string>([
    [`/${name}/meta.json`, JSON.stringify({ latest: version, versions: { [version]: {} } })],
    [`/${name}/${version}_meta.json`, JSON.stringify({ manifest, exports })],
    ...sources.map(([path, text]): [string, string] => [`/${name}/${version}${path}`, text]),
  ]);
  return Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const { pathname } = new URL(request.url), type = pathname.endsWith(".ts") ? "text/typescript" : "application/json";
    return new Response(files.get(pathname), {
      status: files.has(pathname) ? 200 : 404,
      headers: { "content-type": type },
    });
  });
}
