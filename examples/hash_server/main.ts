// deno run --allow-read --allow-net main.ts [port] [cron], or node main.ts [port] [cron]
// curl -d sesame localhost:8000/hash
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import process from "node:process";
import { close, handle, start } from "./app.ts";

const [port = "8000", cron = "*/5 * * * *"] = process.argv.slice(2);

await start(cron);
const server = createServer(handle).listen(Number(port), "127.0.0.1", () => {
  console.error(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
});
// The requests in hand are answered first, and then the pools close.
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => server.close(close));
