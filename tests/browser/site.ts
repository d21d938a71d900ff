// A server for a folder of pages, and a real browser to open them in. A page ends its visit by posting to /done.
import { join } from "node:path";
import { temporaryFolder } from "../support/process.ts";

export type Browser = "chromium" | "firefox";

export const ISOLATED = { "cross-origin-opener-policy": "same-origin", "cross-origin-embedder-policy": "require-corp" };

const TYPES: Record<string, string> = { html: "text/html", js: "text/javascript", css: "text/css" };

const CACHED = { "cache-control": "max-age=3600" };

/** Neither browser may look up any host. */
const CHROMIUM = `--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
  --disable-component-update --disable-sync --js-flags=--expose-gc`.split(/\s+/)
  .concat("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", Deno.uid() === 0 ? "--no-sandbox" : []);
const FIREFOX = { "network.dns.disabled": true, "network.connectivity-service.enabled": false };

function start(browser: Browser, url: string, profile: string) {
  const settings = Object.entries(FIREFOX).map(([name, value]) => `user_pref("${name}", ${value});`);
  if (browser === "firefox") Deno.writeTextFileSync(join(profile, "user.js"), settings.join("\n"));
  const [program, ...args] = browser === "chromium"
    ? ["chromium", ...CHROMIUM, `--user-data-dir=${profile}`]
    : ["firefox-esr", "--headless", "--no-remote", "--profile", profile];
  const options = { args: [...args, url], env: { HOME: profile, TMPDIR: profile }, detached: true };
  return new Deno.Command(program, { ...options, stdin: "null", stdout: "null", stderr: "null" }).spawn();
}

interface Visit {
  headers?: Record<string, string>;
  /** Answers a request before the folder does. */
  handle?(request: Request): Response | Promise<Response> | undefined;
  /** Gets what the page posts to /log. */
  log?(line: string): void;
  /** Is told the group of the browser's processes. */
  onStart?(group: number): void;
  seconds?: number;
}

/** Opens a page of the folder, and gives the JSON that it posts at its end. */
export async function visit(browser: Browser, folder: string, page: string, options: Visit = {}) {
  const { headers = {}, handle, log = console.log, seconds = 120 } = options, done = Promise.withResolvers<unknown>();
  const respond = async (request: Request) => {
    const { pathname } = new URL(request.url), own = handle?.(request);
    if (own !== undefined) return own;
    if (pathname === "/done") done.resolve(await request.json());
    if (pathname === "/log") log(await request.text());
    if (request.method === "POST") return new Response();
    return Deno.readFile(join(folder, pathname)).then(
      (bytes) =>
        new Response(bytes, { headers: { "content-type": TYPES[pathname.split(".").at(-1)!] ?? "", ...CACHED } }),
      () => new Response(null, { status: 404 }),
    );
  };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const response = await respond(request);
    return new Response(response.body, {
      status: response.status,
      headers: { ...Object.fromEntries(response.headers), ...headers },
    });
  });
  using profile = temporaryFolder();
  const child = start(browser, `http://127.0.0.1:${server.addr.port}/${page}`, profile.path);
  const timer = setTimeout(() => done.reject(new Error(`${page} has not ended in ${seconds} s`)), seconds * 1000);
  options.onStart?.(child.pid);
  try {
    return await Promise.race([
      done.promise,
      child.status.then(() => Promise.reject(new Error(`${browser} has exited`))),
    ]);
  } finally {
    clearTimeout(timer);
    Deno.kill(-child.pid, "SIGKILL");
    await Promise.all([child.status, server.shutdown()]);
  }
}
