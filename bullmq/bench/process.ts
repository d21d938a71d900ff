/** A server, until it is killed; or clients, which print their figures. */
import { deepStrictEqual } from "node:assert";
import { Redis } from "ioredis";
import { SIDES } from "./sides.ts";
import { work } from "./work.js";

const WARM_UP_MILLIS = 1500, MILLIS = 3000;
const [name, ...numbers] = Deno.args, [port, clientCount, inFlight, length] = numbers.map(Number);

if (clientCount === undefined) await SIDES[name].serve(port);
else {
  const clients = await Promise.all(Array.from({ length: clientCount }, () => SIDES[name].connect(port)));
  const admin = new Redis({ host: "127.0.0.1", port });
  const sent = async (): Promise<number> => Number(/total_net_output_bytes:(\d+)/.exec(await admin.info("stats"))![1]);
  let count = 0;
  const runFor = async (millis: number): Promise<number> => {
    const start = performance.now();
    count = 0;
    await Promise.all(Array.from({ length: inFlight }, async (_, i) => {
      while (performance.now() - start < millis) {
        const input = { n: count++, length }, result = await clients[i % clientCount](input);
        if (input.n % 64 === 0) deepStrictEqual(result, work(input));
      }
    }));
    return (performance.now() - start) / 1000;
  };
  await clients[0]({ n: 0, length });
  await runFor(WARM_UP_MILLIS);
  const before = await sent(), seconds = await runFor(MILLIS);
  console.log(JSON.stringify({ rate: count / seconds, bytes: (await sent() - before) / count }));
  Deno.exit();
}
