/** 256 tasks in flight that each await 5 ms: <spindle | piscina> <rounds per µs> <one in how many then computes 20 ms> */
import { Effect, ManagedRuntime } from "effect";
import { Piscina } from "piscina";
import { Executors, ThreadPool } from "@spindle/executor";
import { IN_FLIGHT, THREADS } from "../contenders/contender.ts";
import { tasks } from "../contenders/spindle_tasks.ts";
import { answer, millisOf } from "../measure.ts";
import { percentile } from "../statistics.ts";
import { burn } from "../work.ts";

const [name, roundsPerMicro, oneIn] = Deno.args, concurrency = IN_FLIGHT / THREADS;
const rounds = Math.round(20_000 * Number(roundsPerMicro)), answers = [burn(0), burn(rounds)];
let latencies: Array<number> = [], started = 0, until = 0;

/** The next task's input, and what to do with its result. */
function nextCall(): [{ millis: number; rounds: number }, (result: unknown) => void] {
  const computes = ++started % Number(oneIn) === 0, began = performance.now();
  return [{ millis: 5, rounds: computes ? rounds : 0 }, (result) => {
    if (result !== answers[Number(computes)]) throw new Error("Wrong result");
    if (!computes) latencies.push(performance.now() - began);
  }];
}

function spindle(): () => Promise<unknown> {
  const runtime = ManagedRuntime.make(Executors.fixed(THREADS, { concurrency }));
  const caller = Effect.gen(function* () {
    const pool = yield* ThreadPool;
    while (performance.now() < until) {
      const [input, check] = nextCall();
      check(yield* pool.run(tasks.pause(input)));
    }
  });
  return () =>
    runtime.runPromise(Effect.all(Array.from({ length: IN_FLIGHT }, () => caller), { concurrency: "unbounded" }));
}

function piscina(): () => Promise<unknown> {
  const filename = import.meta.resolve("../contenders/piscina_worker.ts");
  const threads = { minThreads: THREADS, maxThreads: THREADS };
  const pool = new Piscina({ filename, ...threads, concurrentTasksPerWorker: concurrency, recordTiming: false });
  const caller = async (): Promise<void> => {
    while (performance.now() < until) {
      const [input, check] = nextCall();
      check(await pool.run(input, { name: "pause" }));
    }
  };
  return () => Promise.all(Array.from({ length: IN_FLIGHT }, caller));
}

const play = name === "spindle" ? spindle() : piscina();
let took = 0;
for (const millis of [1000, 3000]) {
  [latencies, started, until] = [[], 0, performance.now() + millis];
  took = await millisOf(play);
}
answer({ rate: started / took * 1000, p99: percentile(latencies, 0.99), median: percentile(latencies, 0.5) });
