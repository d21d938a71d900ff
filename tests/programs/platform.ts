// Deno and Effect with none of Spindle's workarounds. Each program prints "true" while its workaround is needed.
import { delay } from "@std/async";
import process from "node:process";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { Effect } from "effect";
import { threadPort } from "../../lib/platform/threads/thread_port.ts";

const LOCK = `await new Promise((held) => locks.request("x", { mode: "shared" }, () => new Promise(() => held())));`;

/** Starts a thread on `code`, which has `words` and `say`, and waits for its first message. */
async function thread(code: string) {
  let ended = false;
  const words = new Int32Array(new SharedArrayBuffer(8)), port = threadPort(() => ended = true).thread;
  const source =
    `import { locks, parentPort, workerData } from "node:worker_threads"; import process from "node:process";
    const { words } = workerData, say = (value, list) => parentPort.postMessage(value, list); ${code}`;
  const url = new URL(`data:text/javascript,${encodeURIComponent(source)}`);
  const worker = new Worker(url, { workerData: { words, port }, transferList: [port as never] });
  const [message] = await once(worker, "message");
  /** True if the thread's loop, which counts in word 0, goes on after `terminate` has said that it is over. */
  const survives = async () => {
    while (words[0] < 20) await delay(1);
    await worker.terminate();
    for (let i = 0; i < 200 && !ended; i++) await delay(10);
    const before = words[0];
    while (!ended && words[0] === before) await delay(1);
    return !ended;
  };
  return { worker, message, survives };
}

const programs: Record<string, () => unknown> = {
  async chain() {
    const heap = () => (Reflect.get(globalThis, "gc")(), Deno.memoryUsage().heapUsed), before = heap();
    const suspend = Effect.callback<void>((resume) => queueMicrotask(() => resume(Effect.void)));
    const after = await Effect.runPromise(Effect.map(Effect.repeat(suspend, { times: 50_000 }), heap));
    return after - before > 5e6;
  },
  async ballast() {
    const before = Deno.memoryUsage().rss, held = [];
    for (let i = 0; i < 150; i++) held[i % 2] = new Uint8Array(new SharedArrayBuffer(4e6)).fill(1), await delay(0);
    return Deno.memoryUsage().rss - before > 500e6;
  },
  lock: async () => (await thread(`say(); for (;;) Atomics.add(words, 0, 1);`)).survives(),
  async swallowed() {
    const loop = `${LOCK} say(); for (;;) try { Atomics.add(words, 0, 1); Deno.readTextFileSync("missing"); } catch {}`;
    for (let tries = 0; tries < 200; tries++) if (await (await thread(loop)).survives()) return true;
  },
  argv: async () => (await thread(`say(process.argv)`)).message.join() !== process.argv.join(),
  async signals() {
    await thread(
      `Deno.addSignalListener("SIGTERM", () => Atomics.store(words, 0, 1)); say(); setInterval(() => {}, 9);`,
    );
    Deno.kill(Deno.pid, "SIGTERM");
    return await delay(200).then(() => true);
  },
  async movedStream() {
    const { worker, message } = await thread(`const rows = new ReadableStream(); say(rows, [rows]);`);
    await worker.terminate();
    return await Promise.race([message.getReader().read().then(() => false, () => false), delay(500).then(() => true)]);
  },
  async cryptoKey() {
    const { message } = await thread(
      `say(await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]))`,
    );
    return message instanceof CryptoKey && !(structuredClone([message])[0] instanceof CryptoKey);
  },
  async onDemand() {
    let wasAsked = false;
    const { addr } = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
      wasAsked = true;
      return new Response(null, { status: 404 });
    });
    await thread(`const never = () => import("http://127.0.0.1:${addr.port}/unused.js"); say();`);
    return wasAsked;
  },
  https() {
    try {
      new Worker(new URL("https://127.0.0.1:1/main.ts"));
    } catch (error) {
      return /scheme|protocol|file:/i.test(String(error));
    }
  },
  longTimer: () => new Promise((resolve) => setTimeout(resolve, 2 ** 31, true)),
  exit() {
    addEventListener("unload", () => console.log(true));
    process.on("exit", () => console.log("exit fired too"));
    Deno.exit();
  },
  hold() {
    addEventListener("unload", () => console.log(true));
    Atomics.waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    return new Promise(() => {});
  },
  permissions() {
    addEventListener("error", () => console.log("it could be caught"));
    console.log(true);
    new globalThis.Worker("data:text/javascript,", { type: "module", deno: { permissions: "none" } } as WorkerOptions);
    return "the process survived";
  },
};

// Threads that could not be stopped would keep the process from exiting.
Promise.resolve(programs[Deno.args[0]]()).then((answer) => Deno.kill(Deno.pid, (console.log(answer), "SIGKILL")));
