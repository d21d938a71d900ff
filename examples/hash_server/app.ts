import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import {
  createPool,
  createScheduler,
  prometheusText,
  TaskRejected,
  TaskTimedOut,
  WorkQueue,
} from "@spindle/executor/promises";
import { tasks } from "./tasks.ts";

const MOST_BYTES = 64 * 1024;

// A native call cannot be interrupted, so the grace outlasts one hash.
const interruptGrace = "10 seconds";
const logins = createPool({ name: "logins", coreSize: 2, queue: WorkQueue.bounded(4), interruptGrace });
// A second pool, so that batches and scheduled work never take a login's place.
const batches = createPool({ name: "batch", coreSize: 1, interruptGrace });
const scheduler = createScheduler(batches);

let selfTest = "has yet to run";

/** Checks at each match of `cron` that hashing still gives a known answer. */
export async function start(cron: string): Promise<void> {
  await scheduler.scheduleCron(tasks.selfTest(), {
    cron,
    afterRun: (outcome) => selfTest = outcome.status === "fulfilled" ? "passed" : "failed",
  });
}

export async function close(): Promise<void> {
  await scheduler.close();
  await Promise.all([logins.close(), batches.close()]);
}

/** `POST /hash` takes a password, and `POST /batch` one per line. There are also `GET /health` and `GET /metrics`. */
async function answer(request: IncomingMessage, signal: AbortSignal): Promise<[status: number, body: string]> {
  const route = `${request.method} ${request.url}`;
  if (route === "GET /metrics") return [200, prometheusText()];
  if (route === "GET /health") return [selfTest === "failed" ? 500 : 200, `The self-test ${selfTest}`];
  if (route !== "POST /hash" && route !== "POST /batch") return [404, "Not found"];
  if (!(Number(request.headers["content-length"]) <= MOST_BYTES)) return [413, "Too long, or of no stated length"];

  const body = await text(request);
  if (route === "POST /hash") {
    // A deadline covers the wait in the queue too, which `timeout` would not.
    return [200, await logins.run(tasks.hashPassword(body), { deadline: "10 seconds", signal })];
  }
  const hashes = batches.map(body.split(/\r?\n/).filter(Boolean), tasks.hashPassword, { signal });
  return [200, (await Array.fromAsync(hashes)).join("\n")];
}

export async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
  // When the client goes away, the signal cancels its tasks.
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  try {
    const [status, body] = await answer(request, gone.signal);
    response.writeHead(status).end(body);
  } catch (error) {
    if (gone.signal.aborted) return;
    const isBusy = error instanceof TaskRejected || error instanceof TaskTimedOut;
    if (isBusy) return void response.writeHead(503, { "retry-after": "1" }).end("Busy");
    console.error(error);
    response.writeHead(500).end("Failed");
  }
}
