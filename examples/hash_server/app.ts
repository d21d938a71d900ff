import { Context, Effect, Layer, ManagedRuntime, Stream } from "effect";
import { PrometheusMetrics } from "effect/observability";
import { Executors, type PoolError, ThreadPool, WorkQueue } from "@spindle/executor";
import { tasks } from "./tasks.ts";

/** A second pool is a second service, so that batches never take a login's place. */
class BatchPool extends Context.Service<BatchPool, ThreadPool>()("BatchPool") {}

// A native call cannot be interrupted, so the grace outlasts one hash.
const interruptGrace = "10 seconds";
export const runtime = ManagedRuntime.make(Layer.merge(
  Executors.fixed(2, { name: "logins", queue: WorkQueue.bounded(4), interruptGrace }),
  Layer.effect(BatchPool, ThreadPool).pipe(Layer.provide(Executors.single({ name: "batch", interruptGrace }))),
));

// A deadline covers the wait in the queue too, which `timeout` would not.
const hashOne = (password: string) =>
  ThreadPool.use((pool) => pool.run(tasks.hashPassword(password), { deadline: "10 seconds" }));
const hashMany = (passwords: Array<string>) =>
  BatchPool.use((pool) => Stream.runCollect(pool.map(passwords, tasks.hashPassword)));

/** `POST /hash` takes a password, `POST /batch` one per line, and `GET /metrics` serves Prometheus. */
export async function handle(request: Request): Promise<Response> {
  const route = `${request.method} ${new URL(request.url).pathname}`;
  if (route === "GET /metrics") return new Response(await runtime.runPromise(PrometheusMetrics.format()));
  if (route !== "POST /hash" && route !== "POST /batch") return new Response("Not found", { status: 404 });

  const body = await request.text();
  const work: Effect.Effect<string, PoolError, ThreadPool | BatchPool> = route === "POST /hash"
    ? hashOne(body)
    : Effect.map(hashMany(body.split(/\r?\n/).filter(Boolean)), (hashes) => hashes.join("\n"));
  const response = work.pipe(
    Effect.map((text) => new Response(text)),
    Effect.catchTag(
      ["TaskRejected", "TaskTimedOut"],
      () => Effect.succeed(new Response("Busy", { status: 503, headers: { "retry-after": "1" } })),
    ),
  );
  try {
    // When the client goes away, the signal interrupts the fiber, and that cancels its task.
    return await runtime.runPromise(response, { signal: request.signal });
  } catch (error) {
    if (request.signal.aborted) return new Response(null, { status: 499 });
    throw error;
  }
}
