import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { delay } from "@std/async";
import { finished, follow, IMPORT_MAP, pathOf, runProgram, spawnDeno } from "./support/process.ts";

const lifetime = (name: string, flags?: Array<string>) => runProgram("tests/programs/lifetime.ts", [name], flags);

Deno.test("a program needs only read permission, and an idle pool lets it exit", async () => {
  assertEquals(await lifetime("idle"), { code: 0, stdout: "42", stderr: "" });
});

Deno.test("a failure that nothing awaited is logged at exit, if the pool was never closed", async () => {
  for (const { code, stdout } of [await lifetime("unawaited"), await lifetime("unawaitedAtExit")]) {
    assertEquals([code, stdout.match(/nothing awaited it.*overlooked/g)?.length], [0, 1]);
  }
});

Deno.test("accepted and scheduled work keeps the process alive", async () => {
  assertEquals(await lifetime("pending"), { code: 0, stdout: "accepted\nscheduled", stderr: "" });
});

Deno.test("a stopped thread is really gone: its core is free, and the process exits", async () => {
  const { code, stdout } = await lifetime("runaway");
  const { stoppedThreads, share } = JSON.parse(/^{.*}$/m.exec(stdout)![0]);
  assertEquals([code, stoppedThreads], [0, 3], stdout.replace(/^undefined\n/gm, ""));
  assert(share < 0.2, `the process still used ${share} of a core`);
});

Deno.test("a thread that loops around console ends itself if the stop is swallowed", async () => {
  const { code, stdout } = await lifetime("swallowed");
  assertEquals([code, /stopped \d/.exec(stdout)?.[0]], [0, "stopped 1"]);
});

Deno.test("web threads have their own permissions, and name the flag that this needs", async () => {
  const flags = ["--allow-read", "--allow-env"];
  assertEquals((await lifetime("permissions", [...flags, "--unstable-worker-options"])).stdout, "prompt");
  const { code, stdout } = await lifetime("permissions", ["--allow-read"]);
  assertEquals(code, 0);
  assertStringIncludes(stdout, "without --unstable-worker-options");
});

Deno.test("without read permission a task fails with the flag to pass", async () => {
  for (const flags of [[], [`--allow-read=${pathOf("lib")}`]]) {
    const { code, stdout } = await lifetime("unreadable", flags);
    assertEquals(code, 0);
    assertStringIncludes(stdout, "--allow-read");
  }
});

Deno.test("a main file without its guard gets a clear message, and no cascade of threads", async () => {
  const { code, stdout, stderr } = await runProgram("tests/programs/unguarded.ts");
  assertEquals([code, stdout], [1, "loaded"]);
  assertStringIncludes(stderr, "if (import.meta.main)");
});

Deno.test("so does one that opens its pool later, while a task of a guarded one may open pools", async () => {
  const { stdout, stderr } = await runProgram("tests/programs/unguarded_async.ts");
  assertEquals([stdout, stderr.includes("Cannot create pool from the top level")], ["started\nstarted", true]);
  assertEquals(await runProgram("tests/programs/nested.ts"), { code: 0, stdout: "24", stderr: "" });
});

Deno.test("timers and an HTTP server get their turns during a flood of tiny tasks", async () => {
  assertEquals((await lifetime("flood", ["--allow-read", "--allow-net=127.0.0.1"])).stdout, "served");
});

Deno.test("no wait depends on a clock that test libraries replace", async () => {
  assertEquals(await lifetime("frozen"), { code: 0, stdout: "timers fired", stderr: "" });
});

Deno.test("time in which the process was suspended does not count against a thread", async () => {
  const child = spawnDeno(["run", ...IMPORT_MAP, "-A", "tests/programs/lifetime.ts", "suspended"], { stderr: "null" });
  const output = follow(child.stdout);
  await output.until(/suspending/);
  await delay(2500);
  child.kill("SIGCONT");
  assertEquals([await output.rest(), (await child.status).code], ["suspending\nstopped 0\n", 0]);
});

Deno.test("a thread has the host's argv, and does not take its signals", async () => {
  const { code, stdout } = await lifetime("signals", ["-A"]), [thread, host] = JSON.parse(stdout);
  assertEquals([code, thread, host.at(-1)], [143, host, "signals"]);
});

Deno.test("a fiber's observer that throws strands no other task", async () => {
  assertEquals((await lifetime("observer")).stdout, "Unexpected end of JSON input\n2");
});

Deno.test("a thread with plain tasks reads no Effect code, not even by an import that it never makes", async () => {
  for (const entry of ["lib/runner/main.ts", "lib/task.ts"]) {
    const { modules, roots } = JSON.parse((await finished(spawnDeno(["info", "--json", ...IMPORT_MAP, entry]))).stdout);
    const loaded = new Set<string>(roots);
    for (const specifier of loaded) {
      const { dependencies = [] } = modules.find((it: { specifier: string }) => it.specifier === specifier) ?? {};
      for (const { code } of dependencies) if (code) loaded.add(code.specifier);
    }
    assert(loaded.size > 1);
    assertEquals([...loaded].filter((specifier) => specifier.startsWith("npm:")), []);
  }
});

Deno.test("threads that are retired while they start give their descriptors back", async () => {
  const { stdout } = await lifetime("descriptors", ["-A"]);
  assert(Number(stdout) < 6, `${stdout} more are open`);
});

Deno.test("the promise face logs to stderr", async () => {
  const { stdout, stderr } = await lifetime("logs");
  assertEquals([stdout, stderr.includes("ignores 'priority'"), stderr.includes("from a handler")], ["", true, true]);
});

Deno.test("a stream keeps the process alive only while it is being read", async () => {
  assertEquals(await lifetime("halfRead"), { code: 0, stdout: "read", stderr: "" });
});

Deno.test("a scheduled task that is paused lets the process exit", async () => {
  assertEquals(await runProgram("tests/programs/paused.ts"), { code: 0, stdout: "4", stderr: "" });
});
