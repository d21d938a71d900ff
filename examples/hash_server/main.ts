// deno run --allow-read --allow-net --unstable-no-legacy-abort main.ts [port]
// curl -d sesame localhost:8000/hash
import { close, handle } from "./app.ts";

const server = Deno.serve({ hostname: "127.0.0.1", port: Number(Deno.args[0] ?? 8000) }, handle);
Deno.addSignalListener("SIGTERM", () => server.shutdown());
await server.finished;
await close();
