/** deno task bench. Spindle beside plain BullMQ with its own worker threads, in turns on one Redis. */
import { figure, type Figures, printTable, ROUNDS } from "../../bench/probe.ts";
import { median } from "../../bench/statistics.ts";
import { deno } from "../tests/support/harness.ts";
import { startRedis } from "../tests/support/redis.ts";

/** Each with its clients, the tasks in flight among them all, and the length of a result. */
const ROWS: Record<string, ReadonlyArray<number>> = {
  "Small, one at a time": [1, 1, 0],
  "Small, 1 client": [1, 100, 0],
  "Small, 10 clients": [10, 100, 0],
  "100 KB results, 1 client": [1, 100, 100_000],
  "100 KB results, 10 clients": [10, 100, 100_000],
};

await using redis = await startRedis();

async function measure(name: string, row: ReadonlyArray<number>): Promise<Figures> {
  const command = (...args: Array<number>): Deno.Command =>
    deno("run", ["-A", "bench/process.ts", name, ...[redis.port, ...args].map(String)], { stderr: "inherit" });
  await redis.admin.flushall();
  const server = command().spawn(), { stdout } = await command(...row).output();
  server.kill("SIGKILL"); // BullMQ's threads keep SIGTERM from ending it.
  await server.status;
  return JSON.parse(new TextDecoder().decode(stdout));
}

const table = [["Tasks per second", "Spindle", "BullMQ", "Ratio", "Bytes from Redis per task", "BullMQ's"]];
for (const [label, row] of Object.entries(ROWS)) {
  const own: Array<Figures> = [], peer: Array<Figures> = [];
  for (let round = 0; round < ROUNDS; round++) {
    own.push(await measure("Spindle", row));
    peer.push(await measure("BullMQ", row));
  }
  const [rates, bytes] = ["rate", "bytes"].map((key) => [own, peer].map((runs) => median(runs.map((run) => run[key]))));
  table.push([label, ...rates.map(figure), `${figure(rates[0] / rates[1])}×`, ...bytes.map(figure)]);
}
printTable(`Through Redis, on Deno ${Deno.version.deno}. Medians of ${ROUNDS} runs.`, table);
