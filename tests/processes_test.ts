// What is particular to `ThreadFactory.process`. The on_processes files run the pool's other tests on it.
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { deadline } from "@std/async";
import childProcess from "node:child_process";
import { writeFileSync } from "node:fs";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { Effect, Exit, Layer, type Scope, Stream } from "effect";
import {
  InvalidConfig,
  NotCloneable,
  type ProcessOptions,
  share,
  StartFailed,
  TaskThrew,
  TaskTimedOut,
  ThreadCrashed,
  ThreadFactory,
  transfer,
  WorkQueue,
} from "@spindle/executor";
import { importFlagsIn } from "../lib/platform/process/deno_flags.ts";
import { harmful } from "./support/harmful.ts";
import { assertStats, failsWith, occupy, PROCESSES, range, test, until, untilStats, wait } from "./support/harness.ts";
import { assertEnds, isAlive } from "./support/pids.ts";
import { finished, follow, IMPORT_MAP, pathOf, runProgram, spawnDeno, temporaryFolder } from "./support/process.ts";
import { makeScheduler } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";

/** For the tests that start Deno as the host. */
const onDenoHost = globalThis.Deno?.test ?? (() => {});

const onProcesses = (name: string, body: Parameters<typeof test>[1]) => test(name, body, { factory: PROCESSES });
const NEEDED = ["--allow-read", "--allow-run", "--allow-env"];

const hostSays = async (program: string, args: Array<unknown> = [], flags = ["-A"]) => {
  const words = [program, ...args.map((it) => JSON.stringify(it))];
  const { stdout, stderr } = await runProgram("tests/programs/processes.ts", words, flags);
  assert(stdout !== "", stderr);
  return { answer: JSON.parse(stdout.split("\n").at(-1)!), stdout, stderr };
};

// Harm

onProcesses("too many buffers fail their task alone, and garbage does not count", function* ({ makePool }) {
  const pool = yield* makePool({ factory: ThreadFactory.process({ memoryLimit: 256 }) });
  assertEquals(yield* pool.run(harmful.litter(256)), 2);
  const [crash, next] = yield* pool.invokeAll([harmful.fillBuffers(), tasks.double(2)]);
  assertStringIncludes((yield* failsWith(crash, ThreadCrashed)).message, "passed the memoryLimit of 256 MB");
  assertEquals(yield* next, 4);
});

onProcesses("buffers that a task has dropped do not count", function* ({ makePool }) {
  const pool = yield* makePool({ factory: ThreadFactory.process({ memoryLimit: 200 }) });
  for (const megabytes of [1, 5, 5, 10]) yield* pool.run(harmful.churn({ megabytes, times: 1500 / megabytes }));
});

for (const concurrency of [1, 3]) {
  onProcesses(`a process that has grown is replaced between tasks (${concurrency})`, function* ({ makePool }) {
    const pool = yield* makePool({ concurrency, factory: ThreadFactory.process({ recycleAbove: 100 }) });
    const sizes = [...range(200).map(() => 0), 150, 0, 0, 150, 0];
    const pids = yield* Stream.runCollect(pool.map(sizes, harmful.leak));
    const distinct = [...new Set(pids)];
    assertEquals(pids.map((pid) => distinct.indexOf(pid)).slice(199), [0, 0, 1, 1, 1, 2]);
    yield* assertStats(pool, { failed: 0, crashedThreads: 0 });
  });
}

onProcesses("onOutput gets all that a task prints, before its result", function* ({ makePool, logs }) {
  let printed: Record<string, string> = {};
  const onOutput: ProcessOptions["onOutput"] = (text, { thread, stream }) => {
    if (text === "throw") throw new Error("full");
    printed[`${thread} ${stream}`] = (printed[`${thread} ${stream}`] ?? "") + text;
  };
  const pool = yield* makePool({ name: "p", factory: ThreadFactory.process({ onOutput }) });
  for (const length of [1, 100_000, ...range(100, 1)]) {
    const out = "é€".repeat(length), error = "😀".repeat(length);
    printed = {};
    yield* pool.run(harmful.print({ out, error }));
    assertEquals(printed, { "p-thread-1 stdout": out, "p-thread-1 stderr": error });
  }
  yield* pool.run(harmful.print({ out: "throw", error: "" }));
  assertStringIncludes(logs[0].text, "onOutput failed");
  assertStringIncludes((yield* failsWith(pool.run(harmful.die(3)), ThreadCrashed)).message, "last words");
});

onProcesses("a full heap fails its task alone", function* ({ makePool }) {
  const pool = yield* makePool({ factory: ThreadFactory.process({ memoryLimit: 64 }) });
  const [crash, next] = yield* pool.invokeAll([harmful.fillHeap(), tasks.double(2)]);
  assertStringIncludes((yield* failsWith(crash, ThreadCrashed)).message, "passed the memoryLimit of 64 MB");
  assertEquals(yield* next, 4);
});

onProcesses("so does a fatal signal", function* ({ makePool }) {
  const pool = yield* makePool();
  for (const [how, signal] of [["abort", "SIGABRT"], ["SIGBUS", "SIGBUS"]] as const) {
    const [crash, next] = yield* pool.invokeAll([harmful.die(how), tasks.double(2)]);
    assertStringIncludes((yield* failsWith(crash, ThreadCrashed)).message, `ended by ${signal}`);
    assertEquals(yield* next, 4);
  }
});

onDenoHost("a death has its exit code and the last of its stderr, all of which the host's has too", async () => {
  const { answer: { _tag, message, cause }, stderr } = await hostSays("die", [3]);
  assertEquals([_tag, cause.exitCode, cause.signal, cause.isOverLimit], ["ThreadCrashed", 3, null, false]);
  assert(/exited with code 3\..*\n\.+\nlast words$/.test(message) && !message.includes("first words"), message);
  assert(/^first words\n\.{3000}\nlast words$/.test(stderr));
});

onProcesses("the loops that a thread cannot leave are stopped, every time", function* ({ board, makePool }) {
  const pool = yield* makePool({ interruptGrace: 100 });
  for (const [id, how] of (["arrays", "failing", "native"] as const).entries()) {
    const pid = yield* pool.run(harmful.pid());
    yield* failsWith(pool.run(harmful.loop({ id, how }), { timeout: 200 }), TaskTimedOut);
    assertEquals([yield* pool.run(tasks.double(2)), board.entries(id), isAlive(pid)], [4, 1, false]);
  }
  yield* assertStats(pool, { stoppedThreads: 3, abandonedThreads: 0 });
});

onProcesses("a SIGKILL from outside fails the running task alone, and none when idle", function* ({ board, makePool }) {
  const pool = yield* makePool(), pid = yield* pool.run(harmful.pid());
  const running = yield* pool.submit(tasks.gated(0)), queued = yield* pool.submit(harmful.pid());
  yield* wait(board.entered(0));
  process.kill(pid, "SIGKILL");
  assertStringIncludes((yield* failsWith(running.await, ThreadCrashed)).message, "ended by SIGKILL");
  process.kill(yield* queued.await, "SIGKILL");
  yield* untilStats(pool, { crashedThreads: 2 });
  assertEquals(yield* pool.run(tasks.double(2)), 4);
});

onProcesses("close() fails the task that calls it", function* ({ makePool }) {
  const pool = yield* makePool(), [crash, next] = yield* pool.invokeAll([harmful.close(), tasks.double(2)]);
  yield* failsWith(crash, ThreadCrashed);
  assertEquals(yield* next, 4);
});

onProcesses("a result that came in time counts, though the host was blocked past the limit", function* (kit) {
  const { board } = kit, pool = yield* kit.makePool();
  yield* pool.run(tasks.double(1));
  for (const [id, options] of [{ timeout: 1000 }, { deadline: 1000 }].entries()) {
    const future = yield* pool.submit(tasks.gated(id), options);
    yield* Effect.andThen(wait(board.entered(id)), Effect.sleep(20));
    board.open(id);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    yield* future.await;
  }
});

onProcesses("a large input is not taken for a blocked child while it is on its way", function* ({ board, makePool }) {
  const pool = yield* makePool({ concurrency: 2 }), other = yield* pool.submit(tasks.untilAborted(0));
  yield* wait(board.entered(0));
  assertEquals(yield* pool.run(tasks.classOf(new Uint8Array(200_000_000))), "Uint8Array");
  yield* other.cancel();
});

// Tasks that are sent ahead

onProcesses("a death amid short tasks fails one, and the others keep their order", function* ({ makePool }) {
  const pool = yield* makePool();
  const toTask = (n: number) => harmful.step({ n, dies: 3000 });
  const ends = yield* Stream.runCollect(pool.mapExit(range(6000), toTask, { ordered: false }));
  assertEquals(ends.filter(([, exit]) => Exit.isFailure(exit)).map(([n]) => n), [3000]);
  assertEquals(ends.map(([n]) => n), range(6000));
});

onProcesses("no task stays behind one that turns out long", function* ({ board, makePool }) {
  const two = yield* makePool({ coreSize: 2 }), toTask = (n: number) => harmful.step({ n, blocks: 3000 });
  const others = two.map(range(6000), toTask, { ordered: false }).pipe(Stream.take(5999));
  assert(!(yield* Stream.runCollect(Stream.onEnd(others, Effect.sync(() => board.open(0))))).includes(3000));
});

onProcesses("those that come back keep their places, and can be cancelled", function* ({ board, makePool }) {
  const pool = yield* makePool();
  yield* pool.invokeAll(range(3000).map(() => tasks.double(1)));
  const work = range(200).map((n) => n === 20 ? harmful.step({ n, blocks: n }) : tasks.turn());
  const futures = yield* Effect.forEach(work, (task) => pool.submit(task));
  yield* wait(board.entered(0));
  yield* until(futures[21].cancel({ ifQueued: true }), Boolean);
  board.open(0);
  assertEquals(yield* Effect.forEach(futures.toSpliced(20, 2), (future) => future.await), range(198));
});

// Values

onProcesses("what cannot leave a process is refused, with its path", function* (kit) {
  const { pool, scheduler } = yield* makeScheduler(kit), { port1 } = new MessageChannel();
  const refusal = (effect: Effect.Effect<unknown, unknown>) =>
    Effect.map(failsWith(effect, NotCloneable), (it) => it.message);
  const shared = new SharedArrayBuffer(4);
  for (
    const part of [shared, new Int32Array(shared), new Blob(["a"]), transfer({ port1 }, [port1]), share({ shared })]
  ) {
    assert(
      /input\.part\S* holds a \w+, which cannot leave the process/.test(yield* refusal(pool.run(tasks.echo({ part })))),
    );
  }
  port1.close();
  assertStringIncludes(yield* refusal(pool.broadcast(tasks.echo(shared))), "cannot leave");
  assertStringIncludes(yield* refusal((yield* scheduler.schedule(tasks.echo(shared), 0)).await), "cannot leave");
  assertStringIncludes(yield* refusal(pool.run(harmful.makeShared())), "result.cell holds a SharedArrayBuffer");
  assertEquals({ ...(yield* failsWith(pool.run(harmful.throwShared()), TaskThrew)).cause as object }, {
    cell: "[SharedArrayBuffer]",
    code: 7,
  });
  assertStringIncludes(
    (yield* failsWith(kit.makePool({ threadData: { shared } }), InvalidConfig)).message,
    "threadData.shared",
  );
});

onProcesses("transfer copies a buffer", function* ({ makePool }) {
  const pool = yield* makePool(), bytes = new Uint8Array([1, 2, 3]);
  assertEquals([...yield* pool.run(harmful.reverse(transfer(bytes, [bytes.buffer]))), ...bytes], [3, 2, 1, 1, 2, 3]);
});

onProcesses("a value above 256 MiB is refused, either way", function* ({ makePool }) {
  const pool = yield* makePool(), half = new Uint8Array(2 ** 27 + 1);
  for (
    const task of [tasks.bytes(2 ** 28 + 1), tasks.echo([half, half.slice()]), tasks.echo(share([half, half.slice()]))]
  ) {
    assertStringIncludes((yield* failsWith(pool.run(task), NotCloneable)).message, "limit of 256 MiB");
  }
  assertEquals((yield* pool.run(tasks.bytes(2 ** 27))).length, 2 ** 27);
});

onProcesses("a host that does not read holds a child back", function* ({ board, makePool }) {
  const pool = yield* makePool(), pull = yield* Stream.toPull(pool.stream(harmful.flood(0)));
  let taken = 0;
  while (taken < 32) taken += (yield* pull).length;
  // The child may be 16 elements ahead, and has then been granted all that were taken.
  yield* until(Effect.sync(() => board.entries(0)), (made) => made >= 32);
  const granting = yield* Effect.forkChild(pull, { startImmediately: true }), before = board.entries(0);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  assert(board.entries(0) <= before + 2, `${board.entries(0) - before} elements were made while the host was blocked`);
  granting.interruptUnsafe();
});

onDenoHost("what tasks print goes to stdout, whatever it is", async () => {
  const { answer, stdout } = await hostSays("chatter");
  assertEquals([answer, stdout.split("\n").length], [1000, 1001]);
});

// Lifetime

onProcesses("no child is left once the pool has closed", function* ({ makePool }) {
  const pids = yield* Effect.scoped(Effect.flatMap(makePool({ coreSize: 2 }), (pool) => pool.broadcast(harmful.pid())));
  assertEquals(pids.map(isAlive), [false, false]);
});

const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP"] as const;

onProcesses("a signal to a whole service leaves its children's tasks to finish", function* ({ board, makePool }) {
  const pool = yield* makePool(), pid = yield* pool.run(harmful.pid());
  for (const signal of SIGNALS) yield* pool.run(harmful.exitOn(signal));
  const running = yield* pool.submit(tasks.gated(0));
  yield* wait(board.entered(0));
  for (const signal of SIGNALS) process.kill(pid, signal);
  board.open(0);
  yield* running.await;
  for (const _ of range(3)) assertEquals(yield* pool.run(harmful.pid()), pid);
});

onProcesses("so it does if a child is still starting", function* ({ logs, makePool }) {
  const { spawn } = childProcess, signals = [...SIGNALS];
  yield* Effect.addFinalizer(() => Effect.sync(() => childProcess.spawn = spawn));
  childProcess.spawn = ((...args: Parameters<typeof spawn>) => {
    const child = spawn(...args);
    if (signals.length > 0) process.kill(child.pid!, signals.pop());
    return child;
  }) as typeof spawn;
  const pool = yield* makePool();
  assertEquals([yield* pool.run(tasks.double(2)), logs], [4, []]);
  // A quick child may be ignoring its signal already, and then no other is started.
  assert(signals.length < SIGNALS.length);
});

onProcesses("a task's processes end with its child, unless they are detached", function* ({ makePool }) {
  const pool = yield* makePool({ interruptGrace: 50 }), detached = yield* pool.run(harmful.startTool(true));
  yield* Effect.addFinalizer(() => Effect.sync(() => process.kill(detached, "SIGKILL")));
  const endings: Array<Effect.Effect<unknown, unknown, Scope.Scope>> = [
    failsWith(pool.run(harmful.loop({ id: 0, how: "arrays" }), { timeout: 50 }), TaskTimedOut),
    failsWith(pool.run(harmful.step({ n: 0, dies: 0 })), ThreadCrashed),
    pool.shutdown,
  ];
  for (const ending of endings) {
    const pid = yield* pool.run(harmful.startTool(false));
    assert(isAlive(pid));
    yield* ending;
    yield* wait(assertEnds(pid));
  }
  assert(isAlive(detached));
});

onDenoHost("an idle pool lets its host exit, and leaves no child", async () => {
  await assertEnds((await hostSays("idle")).answer);
});

const startHost = (program: string, options?: Deno.CommandOptions) =>
  spawnDeno(["run", "-A", ...IMPORT_MAP, pathOf("tests/programs/processes.ts"), program], {
    stderr: "null",
    ...options,
  });

for (const program of ["spin", "exitWhileSpinning"]) {
  onDenoHost(`a child that spins does not outlive its host (${program})`, async () => {
    const host = startHost(program, { stdin: "piped" }), output = follow(host.stdout);
    const [, pid] = await output.until(/spinning (\d+)\n/);
    assert(isAlive(Number(pid)));
    if (program === "spin") host.kill("SIGKILL");
    await host.stdin.close();
    await host.status;
    await assertEnds(Number(pid));
    await output.rest();
  });
}

onDenoHost("Ctrl-C reaches the host alone", async () => {
  const host = startHost("interrupted", { detached: true }), output = follow(host.stdout);
  await output.until(/listening/);
  Deno.kill(-host.pid, "SIGINT");
  assertStringIncludes(await deadline(output.rest(), 30_000), "true");
  await host.status;
});

// Options

onProcesses("env adds to the host's, and cwd is the child's own", function* ({ makePool }) {
  const factory = ThreadFactory.process({ env: { COLOUR: "a b=c" }, cwd: pathToFileURL(pathOf("tests")) });
  const pool = yield* makePool({ factory }), before = process.cwd();
  assertEquals(yield* pool.run(harmful.surroundings()), { cwd: pathOf("tests"), colour: "a b=c", hasPath: true });
  yield* pool.run(harmful.chdir(pathOf("lib")));
  assertEquals([(yield* pool.run(harmful.surroundings())).cwd, process.cwd()], [pathOf("lib"), before]);
});

onProcesses("a task sees no trace of how its child was started", function* ({ makePool }) {
  using folder = temporaryFolder();
  writeFileSync(`${folder.path}/forked.mjs`, `console.log("forked"); process.exit();`);
  const pool = yield* makePool({ factory: ThreadFactory.process({ memoryLimit: 500 }) });
  assertEquals(yield* pool.run(harmful.fork(`${folder.path}/forked.mjs`)), "forked");
  const names = "require module exports __dirname __filename fs path sqlite console crypto process".split(" ");
  assertEquals(yield* pool.run(harmful.globals(names)), ["console", "crypto", "process"]);
});

onProcesses("a bad option is named", function* ({ makePool }) {
  const bad = {
    "'memoryLimit' must be an integer >= 32": { memoryLimit: "1 GB" },
    "'options' must be one of": { permission: "none" },
    "'permissions' must be one of": { permissions: { network: true } },
    "'permissions.read' must be true": { permissions: { read: "." } },
    "'permissions.net' must have only names": { permissions: { net: [new URL("http://a")] } },
    "'env.PORT' must be a string": { env: { PORT: 80 } },
    "'cwd' must be a path": { cwd: 1 },
    "'flags' must": { flags: ["-A"] },
  };
  for (const [text, options] of Object.entries(bad)) {
    const error = yield* failsWith(Layer.build(ThreadFactory.process(options as ProcessOptions)), InvalidConfig);
    assertStringIncludes(error.message, "Deno" in globalThis || !("permissions" in options) ? text : "unless on Deno");
  }
  const nowhere = yield* makePool({ factory: ThreadFactory.process({ cwd: pathOf("nowhere") }) });
  assertStringIncludes((yield* failsWith(nowhere.run(tasks.double(1)), StartFailed)).message, "'cwd'");
});

onDenoHost("a host that may not start children is told the flag", async () => {
  for (const flag of ["--allow-run", "--allow-env"]) {
    const { answer } = await hostSays("idle", [], NEEDED.filter((it) => it !== flag));
    assertEquals([answer._tag, answer.message.includes(`without ${flag}`)], ["InvalidConfig", true]);
  }
});

onDenoHost("Deno on Windows is refused", async () => {
  const { answer } = await hostSays("onWindows");
  assertEquals([answer._tag, answer.message.includes("Deno on Windows")], ["InvalidConfig", true]);
});

onDenoHost("a child may import from Deno's usual hosts only if nothing else is said", async () => {
  const asked = ["esm.sh:443", "127.0.0.1:1"].map((host) => ({ name: "import", host })), read = true;
  const granted = async (permissions: object) => (await hostSays("permissions", [{ permissions }, asked])).answer;
  assertEquals(await granted({ read }), [true, false]);
  assertEquals(await granted({ read, import: false }), [false, false]);
  assertEquals(await granted({ read, import: ["127.0.0.1:1"] }), [false, true]);
});

onDenoHost("a child can load all of Spindle, and nothing beside it", async () => {
  const asked = ["mod.ts", "lib/promises.ts", "deno.json"].map((path) => ({ name: "read", path: pathOf(path) }));
  const permissions = { read: [pathOf("tests")] };
  assertEquals((await hostSays("permissions", [{ permissions }, asked])).answer, [true, true, false]);
});

onDenoHost("a path with a comma is granted from inside its folder, and otherwise refused", async () => {
  using folder = temporaryFolder();
  const inside = (path: string) => `${folder.path}/a,b/${path}`;
  Deno.mkdirSync(inside("work"), { recursive: true });
  Deno.symlinkSync(inside("work"), `${folder.path}/link`);
  const permissions = { read: true, write: [inside("out")] };
  const asked = [inside("out/file"), inside("work"), `${folder.path}/out`].map((path) => ({ name: "write", path }));
  const from = async (cwd: string) => (await hostSays("permissions", [{ permissions, cwd }, asked])).answer;
  assertEquals(await from(`${folder.path}/link`), [true, false, false]);
  assertStringIncludes((await from(folder.path)).message, "'permissions.write' must have no comma");
});

onDenoHost("a permission that the host has given up does not reach a later child", async () => {
  assertEquals((await hostSays("revoking")).answer, [false]);
});

onDenoHost("a child starts from an entry, however long the host's command line is", async () => {
  const files = range(10_000).map((n) => `photos/${n}.jpg`);
  assertEquals((await hostSays("entry", files)).answer, files);
});

onDenoHost("a host whose stderr is closed outlives what a task prints there", async () => {
  const host = spawnDeno(["run", "-A", ...IMPORT_MAP, pathOf("tests/programs/processes.ts"), "die", "3"]);
  await host.stderr.cancel();
  assertStringIncludes(await follow(host.stdout).rest(), "last words");
  assertEquals((await host.status).code, 0);
});

onDenoHost("a child has no permission that its host lacks", async () => {
  const asked = [{ name: "read" }, { name: "write" }, { name: "write", path: "/a" }, { name: "net", host: "a:80" }, {
    name: "ffi",
  }];
  const granted = async (options: object | null, flags: Array<string>) =>
    (await hostSays("permissions", [options, asked], flags)).answer;
  const partly = [...NEEDED, "--allow-write=/a", "--allow-net", "--deny-net=b"];
  assertEquals(await granted(null, ["-A"]), [true, true, true, true, true]);
  assertEquals(await granted(null, partly), [true, false, false, false, false]);
  assertEquals(await granted(null, [`--allow-read=${pathOf("")}`, ...NEEDED.slice(1)]), Array(5).fill(false));
  const permissions = { read: [pathOf("tests")], write: ["/a"], net: ["a:80"] };
  assertEquals(await granted({ permissions }, partly), [false, false, true, true, false]);
  assertStringIncludes((await granted({ permissions: { net: ["a"] } }, partly)).message, "each host with its port");
  for (const [name, wanted] of [["write", true], ["write", ["/b"]], ["net", true], ["net", ["b"]]] as const) {
    const { message } = await granted({ permissions: { [name]: wanted } }, partly);
    assertStringIncludes(message, `'permissions.${name}' must be held by the host too (--allow-${name})`);
  }
});

onDenoHost("a child resolves imports as its host does", async () => {
  using folder = temporaryFolder();
  const write = (path: string, content: unknown) => {
    Deno.mkdirSync(`${folder.path}/${path}`.replace(/[^/]*$/, ""), { recursive: true });
    Deno.writeTextFileSync(`${folder.path}/${path}`, typeof content === "string" ? content : JSON.stringify(content));
  };
  const imports = (word: string) => ({
    effect: "npm:effect@^4.2.3",
    word: `data:text/javascript,export default "${word}"`,
  });
  write("my app/deno.json", { links: [pathOf("")], imports: imports("config") });
  write("other.json", { links: [pathOf("")], imports: imports("other") });
  write(
    "my app/src/main.ts",
    `import { defineTasks, ThreadFactory } from "@spindle/executor";
    import { createPool } from "@spindle/executor/promises";
    import word from "word";
    const tasks = defineTasks(import.meta, { word: () => word });
    if (import.meta.main) console.log(await createPool({ factory: ThreadFactory.process() }).run(tasks.word()));`,
  );
  const runs = {
    config: [NEEDED],
    other: [["-A", "-c", "other.json"], [...NEEDED, "--config=other.json", "--no-lock"]],
  };
  for (const [word, ways] of Object.entries(runs)) {
    for (const flags of ways) {
      const args = ["run", ...flags, "my app/src/main.ts", "--config", "the program's own"];
      const { stdout, stderr } = await finished(spawnDeno(args, { cwd: folder.path }));
      assertEquals(stdout, word, stderr);
    }
  }
});

onDenoHost("a child whose host's flags cannot be known neither downloads nor writes the lock file", async () => {
  using folder = temporaryFolder();
  let requests = 0;
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => (requests++, new Response("", { headers: { "content-type": "text/javascript" } })),
  );
  const config = { links: [pathOf("")], imports: { effect: "npm:effect@^4.2.3" } };
  Deno.writeTextFileSync(`${folder.path}/deno.json`, JSON.stringify(config));
  Deno.writeTextFileSync(
    `${folder.path}/main.ts`,
    `import { defineTasks, ThreadFactory } from "@spindle/executor";
    import { createPool } from "@spindle/executor/promises";
    const tasks = defineTasks(import.meta, { load: (url) => import(url).then(() => "loaded", () => "refused") });
    if (import.meta.main) console.log(await createPool({ factory: ThreadFactory.process() }).run(tasks.load(Deno.args[0])));`,
  );
  const run = (...args: Array<string>) => finished(spawnDeno(args, { cwd: folder.path }));
  await run("cache", "main.ts");
  const lock = Deno.readTextFileSync(`${folder.path}/deno.lock`);
  const flags = ["--frozen", "--cached-only", "--allow-read", "--allow-env", "--allow-import"];
  const url = `http://127.0.0.1:${server.addr.port}/module.js`;
  const { stdout, stderr } = await run("run", ...flags, `--allow-run=${Deno.execPath()}`, "main.ts", url);
  assertEquals([stdout, requests, Deno.readTextFileSync(`${folder.path}/deno.lock`)], ["refused", 0, lock], stderr);
});

onDenoHost("only the flags that find imports are passed on", () => {
  const words =
    "deno run -A --lock --frozen --import-map https://a/b --allow-net=c --lock /d --unstable-kv --watch e.ts";
  assertEquals(importFlagsIn(words.split(" ")), ["--frozen", "--import-map=https://a/b", "--lock=/d", "--unstable-kv"]);
});

onProcesses("a suspended child does not hold a task beyond its limits", function* ({ makePool }) {
  for (const [options, limit] of [[{}, { timeout: 100 }], [{}, { queueTimeout: 100 }], [{ cleanupGrace: 200 }, {}]]) {
    const pool = yield* makePool({ interruptGrace: 100, ...options }), pid = yield* pool.run(harmful.pid());
    process.kill(pid, "SIGSTOP");
    const { message } = yield* failsWith(pool.run(tasks.double(1), limit), ThreadCrashed);
    assertEquals([message.includes("stopped answering"), yield* pool.run(tasks.double(1))], [true, 2]);
    yield* wait(assertEnds(pid));
  }
});

onProcesses("tasks that were sent ahead and come back do not pass a more urgent one", function* ({ board, makePool }) {
  const pool = yield* makePool({ queue: WorkQueue.priority() });
  yield* occupy(pool, board, 0);
  // So many short tasks have the long one, and those behind it, sent ahead.
  yield* Effect.forEach(range(500), () => pool.execute(tasks.double(1), { priority: 1 }));
  yield* pool.execute(tasks.gated(1), { priority: 5 });
  const later = yield* Effect.forEach(range(50), () => pool.submit(tasks.turn(), { priority: 9 }));
  board.open(0);
  yield* wait(board.entered(1));
  // By the time that this has waited in vain, they have come back.
  yield* failsWith(pool.run(tasks.double(1), { priority: 10, queueTimeout: 300 }), TaskTimedOut);
  const urgent = yield* pool.submit(tasks.turn(), { priority: 0 });
  board.open(1);
  assertEquals(yield* Effect.forEach([urgent, ...later], (future) => future.await), range(51));
});
