/** Serves the page, whose scripts `deno task fractal` has bundled into `dist`. It sends no special headers. */
const FILES: Record<string, string> = { "/": "index.html", "/page.js": "dist/page.js", "/thread.js": "dist/thread.js" };

Deno.serve({ hostname: "127.0.0.1", port: Number(Deno.args[0] ?? 8000) }, async ({ url }: Request) => {
  const file = FILES[new URL(url).pathname];
  if (file === undefined) return new Response("Not found", { status: 404 });
  const headers = { "content-type": file.endsWith(".js") ? "text/javascript" : "text/html" };
  return new Response(await Deno.readFile(new URL(file, import.meta.url)), { headers });
});
