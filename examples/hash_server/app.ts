import { Effect } from "effect";
import { PrometheusMetrics } from "effect/observability";
import { TaskRejected, TaskTimedOut, WorkQueue } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { tasks } from "./tasks.ts";

// A native call cannot be interrupted, so the grace outlasts one hash.
const interruptGrace = "10 seconds";
const logins = createPool({ name: "logins", coreSize: 2, queue: WorkQueue.bounded(4), interruptGrace });
// A second pool, so that batches never take a login's place.
const batches = createPool({ name: "batch", coreSize: 1, interruptGrace });

export const close = () => Promise.all([logins.close(), batches.close()]);

/** `POST /hash` takes a password, `POST /batch` one per line, and `GET /metrics` serves Prometheus. */
export async function handle(request: Request): Promise<Response> {
  const route = `${request.method} ${new URL(request.url).pathname}`;
  if (route === "GET /metrics") return new Response(await Effect.runPromise(PrometheusMetrics.format()));
  if (route !== "POST /hash" && route !== "POST /batch") return new Response("Not found", { status: 404 });

  // When the client goes away, the signal cancels its tasks.
  const body = await request.text(), { signal } = request;
  try {
    if (route === "POST /hash") {
      // A deadline covers the wait in the queue too, which `timeout` would not.
      return new Response(await logins.run(tasks.hashPassword(body), { deadline: "10 seconds", signal }));
    }
    const hashes = batches.map(body.split(/\r?\n/).filter(Boolean), tasks.hashPassword, { signal });
    return new Response((await Array.fromAsync(hashes)).join("\n"));
  } catch (error) {
    if (signal.aborted) return new Response(null, { status: 499 });
    if (!(error instanceof TaskRejected || error instanceof TaskTimedOut)) throw error;
    return new Response("Busy", { status: 503, headers: { "retry-after": "1" } });
  }
}
