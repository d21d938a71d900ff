// deno run --allow-read --allow-net main.ts [port]
import { handle, runtime } from "./app.ts";

const server = Deno.serve({ hostname: "127.0.0.1", port: Number(Deno.args[0] ?? 8000) }, handle);
Deno.addSignalListener("SIGTERM", () => server.shutdown());
await server.finished;
await runtime.dispose();
