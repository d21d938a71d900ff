// What is particular to a browser, in a minified bundle of the npm package. Each failure is posted at the end.
import { Effect, Option, Stream } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { createPool, createScheduler, ThreadFactory } from "@spindle/executor/promises";
import { callback, share, sharedArray, transfer } from "@spindle/executor/task";
import { Counter, Point, tasks } from "./tasks.ts";

const failures = [], tests = [], query = new URLSearchParams(location.search);
addEventListener("securitypolicyviolation", (event) => failures.push(`It broke its policy: ${event.blockedURI}`));
addEventListener("error", (event) => failures.push(`Uncaught: ${event.message}`));
addEventListener("unhandledrejection", (event) => failures.push(`Unhandled: ${event.reason}`));

const start = (name) => new Worker(new URL("./thread.js", import.meta.url), { type: "module", name });
const factoryOf = (worker = start) => ThreadFactory.browser({ worker });
const range = (length) => Array.from({ length }, (_, i) => i);
const errorOf = (promise) => promise.then(() => equal("a result", "an error"), (error) => error);

function equal(actual, expected) {
  const [a, b] = [actual, expected].map((it) => JSON.stringify(it));
  if (a !== b) throw new Error(`${a?.slice(0, 300)} is not ${b?.slice(0, 300)}`);
}

function includes(error, text) {
  if (!String(error?.message).includes(text)) throw new Error(`${error} lacks ${text}`);
}

function test(name, body, options) {
  tests.push([name, async () => {
    const logs = [], log = (_, text) => logs.push(text), logger = { debug() {}, info: log, warn: log, error: log };
    const pool = createPool({ coreSize: 1, factory: factoryOf(), interruptGrace: 100, logger, ...options });
    await body(pool, logs).finally(pool.closeNow);
  }]);
}

/** After this, the pool sends that task in batches. */
const proveTiny = (pool) => Array.fromAsync(pool.map(range(500), (id) => tasks.mostlyTiny({ id })));

test("both faces run, map, schedule, call back and keep actors", async (pool) => {
  equal((await pool.run(tasks.echo(new Point()))).double, 6);
  equal(await Array.fromAsync(pool.map(range(5000), tasks.echo)), range(5000));
  equal(await Promise.all([1, 2].map((n) => pool.run(Counter("a").add(n)))), [1, 3]);
  equal((await pool.run(tasks.echo(share(range(3000))))).value, range(3000));
  equal(Option.getOrThrow(await pool.run(tasks.inEffect(4))), 4);
  equal(await pool.run(tasks.postsItself()), undefined);
  const scheduler = createScheduler(pool);
  equal(await (await scheduler.schedule(tasks.echo("later"), 5)).result, "later");
  await scheduler.close();
  const all = ThreadPool.use((pool) => Stream.runCollect(pool.map(range(300), tasks.echo)));
  equal(await Effect.runPromise(Effect.provide(all, Executors.fixed(2, { factory: factoryOf() }))), range(300));
});

test("text of every kind and length arrives equal", async (pool) => {
  const units = ["a", "é\x80\x9f", "Ã©", "\ufeffb", "語", "😀", "\ud800x", "\0"];
  const texts = units.flatMap((unit) => [1, 13, 101, 250, 3500, 9000, 300_000].map((length) => unit.repeat(length)));
  for (const text of texts) {
    equal(await pool.run(tasks.echo({ text, list: Array(70).fill(text.slice(0, 99)) })), {
      text,
      list: Array(70).fill(text.slice(0, 99)),
    });
  }
});

test("what a handler throws has its class and its frames", async (pool) => {
  const error = await errorOf(pool.run(tasks.throws()));
  equal(
    [error instanceof RangeError, /throws?\w*[@ ].*\.js/.test(error.stack), error.stack.includes('task "throws"')],
    [true, true, true],
  );
});

test("pictures, canvases and files cross or move", async (pool) => {
  const image = new ImageData(200, 100), inverted = await pool.run(tasks.invert(image));
  equal([inverted instanceof ImageData, inverted.width, inverted.data[5], image.data[5]], [true, 200, 255, 0]);
  await pool.run(tasks.invert(transfer(image, [image.data.buffer])));
  equal(image.data.length, 0);

  for (const paint of [tasks.paint, tasks.paintElsewhere]) {
    const canvas = new OffscreenCanvas(2, 2), { bitmap } = await pool.run(paint(transfer(canvas, [canvas])));
    const copied = pool.run(tasks.echo(bitmap)), context = new OffscreenCanvas(2, 2).getContext("2d");
    equal(bitmap.width, 2);
    bitmap.close();
    context.drawImage(await copied, 0, 0);
    equal([...context.getImageData(0, 0, 1, 1).data], [255, 0, 0, 255]);
  }
  const shown = document.createElement("canvas").transferControlToOffscreen();
  equal((await pool.run(tasks.paint(transfer(shown, [shown])))).bitmap.width, 300);
  includes(await errorOf(pool.run(tasks.paint(new OffscreenCanvas(2, 2)))), "move it with 'transfer'");
  includes(await errorOf(pool.run(tasks.echo({ element: document.body }))), "input.element");

  const [name, text, blob] = await pool.run(tasks.read(new File(["content"], "a.txt")));
  equal([name, text, await blob.text()], ["a.txt", "content", "back"]);
  const words = new Response("quiet").body.pipeThrough(new TextDecoderStream());
  const { loud } = await pool.run(tasks.shout(transfer({ words }, [words])));
  equal((await loud.getReader().read()).value, "QUIET");
});

test("shared memory works on an isolated page, and elsewhere its error names the headers", async (pool) => {
  if (!crossOriginIsolated) {
    includes(
      await errorOf(Promise.try(() => sharedArray(Uint8Array, 4))),
      "Cross-Origin-Embedder-Policy: require-corp",
    );
    const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
    for (const value of [memory, memory.buffer, new Uint8Array(memory.buffer)]) {
      includes(await errorOf(pool.run(tasks.echo(value))), "Cross-Origin-Opener-Policy: same-origin");
    }
    return;
  }
  const xs = sharedArray(Uint8Array, 1000), leave = new AbortController();
  await pool.forRange(xs.length, (from, to) => tasks.fill({ xs, from, to }));
  equal([...xs], Array(1000).fill(7));
  const looping = await pool.submit(tasks.untilInterrupted(callback(() => leave.abort())), { signal: leave.signal });
  await looping.stopped();
  equal(pool.stats().stoppedThreads, 0);
});

test("a runaway amid tiny tasks fails alone, and no task runs twice", async (pool) => {
  await proveTiny(pool);
  const run = (id) =>
    pool.run(tasks.mostlyTiny({ id, millis: id === 50 ? Infinity : 0 }), id === 50 ? { timeout: 50 } : undefined);
  const outcomes = await Promise.allSettled(range(100).map(run));
  equal(outcomes.map((it) => it.value ?? it.reason._tag), range(100).with(50, "TaskTimedOut"));
  const { stoppedThreads, abandonedThreads } = pool.stats();
  equal([stoppedThreads, abandonedThreads, await pool.run(tasks.runs())], [1, 0, 49]);
});

test("a runaway in a map is stopped with that map, and the tasks behind it run once", async (pool) => {
  await proveTiny(pool);
  const controller = new AbortController(), reached = Promise.withResolvers();
  const toTask = (id) => (id === 10 && reached.resolve(), tasks.mostlyTiny({ id, millis: id === 10 ? Infinity : 0 }));
  const mapped = errorOf(Array.fromAsync(pool.map(range(16), toTask, { signal: controller.signal })));
  await reached.promise;
  await new Promise((resolve) => setTimeout(resolve));
  setTimeout(() => controller.abort(), 300);
  equal(await Promise.all(range(5).map((id) => pool.run(tasks.mostlyTiny({ id })))), range(5));
  equal([(await mapped).name, pool.stats().stoppedThreads, await pool.run(tasks.runs())], ["AbortError", 1, 5]);
});

test("a batch hides from the host nothing that it must act on", async (pool) => {
  const run = (inputs, options) => Promise.allSettled(inputs.map((it) => pool.run(tasks.mostlyDeaf(it), options)));
  await run(["leavesSubtask", ...range(500)]);
  equal((await run([1, "leavesSubtask", "computes"])).map((it) => it.value), [1, "leavesSubtask", "computes"]);
  if (!crossOriginIsolated) return;
  await run(range(500));
  equal(await pool.invokeAny([1, "loops"].map(tasks.mostlyDeaf)), 1);
  await run(range(500));
  await run([1, 2, "loops"], { signal: AbortSignal.timeout(200) });
  equal([await pool.run(tasks.echo(1)), pool.stats().stoppedThreads], [1, 0]);
}, { interruptGrace: 300 });

test("slow tasks are not sent in the batches of tiny ones", async (pool) => {
  await pool.prestartAllCoreThreads();
  await proveTiny(pool);
  const tiny = range(4).map((id) => pool.run(tasks.mostlyTiny({ id })));
  const threads = await Promise.all([0, 1].map(() => pool.run(tasks.compute(300))));
  equal([new Set(threads).size, await Promise.all(tiny)], [2, range(4)]);
}, { coreSize: 2 });

test("two long subtasks run on two threads", async (pool) => {
  await pool.prestartAllCoreThreads();
  // A host that has no core for a moment comes too late to steal.
  while (new Set(await pool.run(tasks.halves(100))).size < 2);
}, { coreSize: 2 });

test("a task that computes for longer than every grace is left alone", async (pool, logs) => {
  for (const options of [undefined, { timeout: "1 minute" }]) await pool.run(tasks.compute(500), options);
  equal(logs, []);
}, { cleanupGrace: 100 });

test("a thread that a finished task has left blocked is replaced", async (pool) => {
  await pool.run(tasks.leaveLoop());
  await new Promise((resolve) => setTimeout(resolve, 300));
  equal(await pool.run(tasks.echo(1)).catch((error) => error._tag), crossOriginIsolated ? 1 : "ThreadCrashed");
  equal([await pool.run(tasks.echo(2)), pool.stats().stoppedThreads], [2, 1]);
}, { cleanupGrace: 100 });

test("progress arrives in order, and while the handler still computes", async (pool) => {
  const seen = [], leave = new AbortController();
  await pool.run(tasks.report({ steps: 20_000, progress: callback((step) => void seen.push(step)) }));
  equal(seen, range(20_000));
  await new Promise((resolve) => setTimeout(resolve, 20));
  const progress = callback((which) => void (which === "second" && leave.abort()));
  equal((await errorOf(pool.run(tasks.reportThenSpin({ progress }), { signal: leave.signal }))).name, "AbortError");
});

test("a Worker that throws or closes itself fails its own task alone", async (pool) => {
  for (const how of ["throw", "reject", "close"]) {
    const [crashed, ...others] = await Promise.allSettled(
      [tasks.crash(how), ...range(50).map(tasks.echo)].map((it) => pool.run(it)),
    );
    equal([crashed.reason._tag, others.map((it) => it.value)], ["ThreadCrashed", range(50)]);
  }
});

const FAILED_STARTS = {
  "could not be loaded": () => new Worker("/missing.js", { type: "module" }),
  "no start": () => start("throws"),
  "a new Worker each time": () => ({}),
};
for (const [text, worker] of Object.entries(FAILED_STARTS)) {
  test(`a Worker that does not start says why: ${text}`, async (pool) => {
    const error = await errorOf(pool.run(tasks.echo(1)));
    equal(error._tag, "StartFailed");
    includes(error, text);
  }, { factory: factoryOf(worker) });
}

test("a Worker's script that makes a pool does not multiply", async (pool) => {
  let error;
  while (error === undefined) error = await pool.run(tasks.echo(1)).then(() => {}, (error) => error);
  includes(error, "top level");
}, { factory: factoryOf(() => start("makesPool")) });

test("with no factory or another kind, the error has the recipe", async () => {
  for (const factory of [undefined, ThreadFactory.stoppable(), ThreadFactory.process(), ThreadFactory.web()]) {
    includes(
      await errorOf(Promise.try(() => createPool({ factory }))),
      "ThreadFactory.browser({ worker: () => new Worker(",
    );
  }
  const inline = createPool({ factory: ThreadFactory.inline() });
  equal(await inline.run(tasks.echo(1)).finally(inline.close), 1);
});

test("with a hidden tab's timers, a handler that cleans up is not stopped", async (pool, logs) => {
  await pool.run(tasks.echo(1));
  globalThis.timerStep = 250;
  const leave = new AbortController(),
    handle = await pool.submit(tasks.cleanUp(callback(() => leave.abort())), { signal: leave.signal });
  await handle.stopped();
  await Promise.all(range(50).map(() => pool.run(tasks.compute(5), { timeout: 1000 })));
  await pool.close().finally(() => globalThis.timerStep = 0);
  equal(logs, []);
});

let ran = 0;
for (const [name, run] of tests.filter(([name]) => new RegExp(query.get("only") ?? "").test(name))) {
  const hung = new Promise((_, reject) => setTimeout(reject, 30_000, "It has hung"));
  await Promise.race([run(), hung]).then(() => ran++, (error) => failures.push(`${name}: ${error}`));
}
await fetch("/done", { method: "POST", body: JSON.stringify({ ran, failures }) });
