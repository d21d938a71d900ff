// What a host's own process shows: its death, its stderr, its terminal and its flags. `install.ts` runs these.
import { assert, assertEquals } from "@std/assert";
import { deadline } from "@std/async";
import { assertEnds, isAlive } from "../support/pids.ts";
import { follow } from "../support/process.ts";
import type { Scratch } from "./scratch.ts";

/** `runtime` is a command, with any flags. */
export async function testHosts(t: Deno.TestContext, app: Scratch, ...runtime: [string, ...Array<string>]) {
  const [name] = runtime, isNode = name.startsWith("node");
  const answer = async (...args: Array<string>) => JSON.parse(await app.run(...runtime, ...args));
  Deno.mkdirSync(`${app.path}/elsewhere`);

  await t.step("a task's process ends with the host", async () => {
    for (const signal of ["SIGINT", "SIGKILL"] as const) {
      const host = await app.start(...runtime, "hosts.js", "tool");
      const pid = Number((await follow(host.stdout).until(/tool (\d+)\n/))[1]);
      assert(isAlive(pid));
      host.kill(signal);
      await Promise.all([host.status, assertEnds(pid), host.stderr.cancel()]);
    }
  });

  await t.step("a host goes on while nobody reads its stderr, and a child that prints is held back", async () => {
    await using host = await app.start(...runtime, "hosts.js", "stalled");
    const [line] = await deadline(follow(host.stdout).until(/^\[".*\n/m), 10_000);
    assertEquals(JSON.parse(line), ["TaskTimedOut", 2, true]);
    const { length } = await deadline(follow(host.stderr).rest(), 10_000);
    assert(length > 1e6 && length < 3e6, `${length} characters`);
  });

  await t.step("a thread knows a terminal from a pipe", async () => {
    const command = [await app.programOf(name), ...runtime.slice(1), "hosts.js", "terminal"].join(" ");
    const [stdout, [isTTY]] = JSON.parse(
      await app.run("script", "-qec", `stty cols 77; ${command} 2>log`, "/dev/null"),
    );
    assertEquals([stdout, isTTY], [[true, 77, "function"], false]);
  });

  await t.step("a program that would run again in each child is refused there", async () => {
    const lines = (await app.run(...runtime, "main_thread.js")).split("\n");
    assertEquals([lines.length, lines.at(-1)!.includes("Cannot create pool from the top level")], [3, true]);
  });

  await t.step("a pool of processes starts from another realm", async () => {
    assertEquals(await answer("hosts.js", "otherRealm"), []);
  });

  await t.step("subtasks on the host leave the program's own unhandled rejections to it", async () => {
    for (const event of ["unhandledRejection", "uncaughtException"]) {
      if (name === "bun" && event === "uncaughtException") continue; // Bun does not turn the one into the other.
      assertEquals(await answer("hosts.js", "rejects", event), [0, "open", "closed"]);
    }
    const { code, stderr } = await app.attempt(...runtime, "hosts.js", "rejects", "none");
    assertEquals([code, stderr.includes("open")], [1, true]);
    if (isNode) assertEquals(await answer("--unhandled-rejections=warn", "hosts.js", "rejects", "none"), [0]);
  });
  if (name === "deno") return;

  await t.step("a preloaded file that opens a pool starts no cascade", async () => {
    app.write("empty.js", "");
    for (const kind of ["stoppable", "process"]) {
      app.write("kind.env", `KIND=${kind}`);
      const output = await app.run(name, "--env-file=kind.env", "--import", "./preload.js", "empty.js");
      // A runtime that preloads nothing in a thread runs the task.
      assert(output === "[]" || output.includes("Cannot create pool from the top level"), output);
    }
  });

  await t.step("the host's flags find their files from any folder", async () => {
    app.write("settings.env", "COLOUR=red");
    app.write("first.cjs", `globalThis.preloaded = "first";`);
    Deno.mkdirSync(`${app.app}/node_modules/second`);
    app.write("node_modules/second/index.js", `globalThis.preloaded += " second";`);
    app.write("third.js", `globalThis.preloaded += " third";`);
    const flags = ["--env-file=settings.env", "-r", "./first.cjs", "--import", "second", "--import", "./third.js"];
    for (const host of ["elsewhere", "moved"]) {
      assertEquals(await answer(...flags, "hosts.js", host), ["elsewhere", "red", "first second third"]);
    }
  });
  if (!isNode) return;

  await t.step("a thread that runs out of memory says so", async () => {
    // Node aborts if the heap grows by more than 16 MB while it stops the thread, as a large young generation can.
    const flags = ["--max-old-space-size=96", "--max-semi-space-size=1"];
    assert(/memory/i.test(await answer(...flags, "hosts.js", "outOfMemory")));
  });

  await t.step("a thread that passes its memoryLimit fails its task alone", async () => {
    assertEquals(await answer("hosts.js", "memoryLimit"), [["ThreadCrashed", true], []]);
  });

  await t.step("flags do not replace the host's permission model", async () => {
    const flags = [name === "node20" ? "--experimental-permission" : "--permission", "--allow-fs-read=."];
    flags.push("--allow-worker", "--allow-child-process", ...name === "node26" ? ["--allow-net"] : []);
    const paths = JSON.stringify([`${app.app}/hosts.js`, `${app.path}/spindle.tgz`]);
    assertEquals(await answer(...flags, "hosts.js", "reads", paths), [[true, false], [true, false]]);
  });
}
