/** A server and a client for each contender. Both have two threads, and keep finished jobs for five seconds. */
import { Queue, QueueEvents, Worker } from "bullmq";
import { Effect, Layer, Scope } from "effect";
import { Executors } from "@spindle/executor";
import { TaskClient, TaskServer } from "@spindle/bullmq";
import { type Input, tasks } from "./tasks.ts";

const THREADS = 2, KEEP_SECONDS = 5;

export interface Side {
  serve(port: number): Promise<unknown>;
  /** Makes a client, and gives its way to run one task. */
  connect(port: number): Promise<(input: Input) => Promise<unknown>>;
}

const at = (port: number): { connection: { host: string; port: number } } => ({
  connection: { host: "127.0.0.1", port },
});
const forGood = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>): Promise<A> =>
  Effect.runPromise(Scope.provide(effect, Scope.makeUnsafe()));

export const SIDES: Record<string, Side> = {
  Spindle: {
    serve(port) {
      const server = TaskServer.layer({
        queue: "bench",
        ...at(port),
        tasks: [tasks],
        keepFinished: KEEP_SECONDS * 1000,
      });
      return forGood(Layer.build(Layer.provide(server, Executors.fixed(THREADS))));
    },
    async connect(port) {
      const client = await forGood(TaskClient.make({ queue: "bench", ...at(port) }));
      return (input) => Effect.runPromise(client.run(tasks.work(input)));
    },
  },
  BullMQ: {
    serve: (port) =>
      new Worker("bench", `${import.meta.dirname}/work.js`, {
        ...at(port),
        useWorkerThreads: true,
        concurrency: THREADS,
        removeOnComplete: { age: KEEP_SECONDS },
      }).waitUntilReady(),
    async connect(port) {
      const queue = new Queue("bench", at(port)), waiting = new Map<string, (result: unknown) => void>();
      // One listener is faster than `waitUntilFinished`, which makes a request for each job.
      await new QueueEvents("bench", { ...at(port), lastEventId: "0-0" })
        .on("completed", ({ jobId, returnvalue }) => (waiting.get(jobId)?.(returnvalue), waiting.delete(jobId)))
        .waitUntilReady();
      return (input) =>
        new Promise((resolve, reject) => {
          const jobId = crypto.randomUUID();
          waiting.set(jobId, resolve);
          queue.add("work", input, { jobId }).catch(reject);
        });
    },
  },
};
