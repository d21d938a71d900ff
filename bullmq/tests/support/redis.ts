/** A real `redis-server` of the test's own, on a free loopback port. */
import { delay } from "@std/async";
import { Redis } from "ioredis";

/** Waits for a state that can only be polled. */
export async function until(what, holds, millis = 20_000) {
  for (const end = performance.now() + millis; performance.now() < end; await delay(10)) {
    const value = await holds();
    if (value) return value;
  }
  throw new Error(`Gave up waiting until ${what}`);
}

export function freePort() {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

/** With the lines in `sentinel`, it is a Sentinel. */
export async function startRedis(
  { password = undefined, durable = false, sentinel = undefined, extra = () => [] } = {},
) {
  const port = freePort(), dir = await Deno.makeTempDir({ prefix: "spindle-redis-" });
  const args = ["--bind", "127.0.0.1", "--port", `${port}`, "--dir", dir, "--save", "", "--logfile", `${dir}/log`];
  if (durable) args.push("--appendonly", "yes");
  if (password !== undefined) args.push("--requirepass", password);
  args.push(...await extra(dir));
  if (sentinel !== undefined) {
    Deno.writeTextFileSync(`${dir}/sentinel.conf`, sentinel.map((line) => `sentinel ${line}\n`).join(""));
    args.unshift(`${dir}/sentinel.conf`, "--sentinel");
  }
  let child, admin;
  const redis = {
    port,
    dir,
    url: `redis://${password === undefined ? "" : `:${encodeURIComponent(password)}@`}127.0.0.1:${port}`,
    /** A plain connection, for looking at what is stored. */
    get admin() {
      return admin ??= new Redis({ host: "127.0.0.1", port, password, maxRetriesPerRequest: null }).on(
        "error",
        () => {},
      );
    },
    async start() {
      await Deno.writeTextFile(`${dir}/log`, "");
      child = new Deno.Command("redis-server", { args, stdin: "null" }).spawn();
      await until(
        "Redis listens",
        async () => /Ready to accept|Sentinel ID/.test(await Deno.readTextFile(`${dir}/log`)),
      );
    },
    signal: (signal) => child.kill(signal),
    async kill() {
      admin?.disconnect();
      await Promise.try(() => child?.kill("SIGKILL")).catch(() => {}); // It may have ended already.
      await child?.status;
      child = admin = undefined;
    },
    async [Symbol.asyncDispose]() {
      await redis.kill();
      await Deno.remove(dir, { recursive: true });
    },
  };
  await redis.start();
  return redis;
}
