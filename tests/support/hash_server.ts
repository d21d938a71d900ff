import { assertEquals } from "@std/assert";
import { delay } from "@std/async";
import { Buffer } from "node:buffer";
import { pbkdf2Sync } from "node:crypto";
import { range } from "./harness.ts";
import { follow } from "./process.ts";

/** Any free port, and a self-test each second. */
export const SERVER_ARGUMENTS = ["0", "* * * * * *"];

/** Uses the example server that `child` is, and then stops it. */
export async function tryHashServer(child: Deno.ChildProcess) {
  const log = follow(child.stderr);
  let hasSignalled = false;
  try {
    const [origin] = await log.until(/http:\/\/127\.0\.0\.1:\d+(?=\/)/);
    const post = (path: string, body: string, signal?: AbortSignal) =>
      fetch(origin + path, { method: "POST", body, signal });
    const metric = async (name: string, pool: string) => {
      const text = await (await fetch(`${origin}/metrics`)).text();
      return Number(new RegExp(`^${name}{pool="${pool}".*} (.*)`, "m").exec(text)![1]);
    };

    const [, rounds, salt, key] = (await (await post("/hash", "sesame")).text()).split("$");
    assertEquals(
      key,
      pbkdf2Sync("sesame", Buffer.from(salt, "base64url"), Number(rounds), 32, "sha256").toString("base64url"),
    );

    const leave = new AbortController(), batch = post("/batch", "a\r\nb\n");
    const busy = await Promise.any(
      range(30).map(async () => {
        const response = await post("/hash", "x", leave.signal);
        await response.text();
        return response.status === 503 ? response : Promise.reject();
      }),
    );
    assertEquals(busy.headers.get("retry-after"), "1");
    leave.abort();
    while (await metric("spindle_tasks_cancelled_total", "logins") === 0) await delay(5);
    assertEquals((await (await batch).text()).split("\n").length, 2);
    while (await (await fetch(`${origin}/health`)).text() !== "The self-test passed") await delay(20);

    // A request that is in hand at the signal is answered.
    while (await metric("spindle_active_count", "logins") > 0) await delay(5);
    const last = post("/hash", "last").then((response) => response.text());
    const taken = async () => await metric("spindle_active_count", "logins") > 0;
    while (!await Promise.race([taken(), last]));
    child.kill("SIGTERM");
    hasSignalled = true;
    assertEquals((await last).split("$")[0], "pbkdf2-sha256");
  } finally {
    if (!hasSignalled) child.kill("SIGKILL");
    await log.rest();
  }
  assertEquals((await child.status).code, 0);
}
