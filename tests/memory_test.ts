import { assert, assertEquals } from "@std/assert";
import { runProgram } from "./support/process.ts";

async function measure(workload: string): Promise<Record<string, number>> {
  const { stdout, stderr } = await runProgram("tests/programs/memory.ts", [workload], [
    "--allow-read",
    "--v8-flags=--expose-gc",
  ]);
  assertEquals(stderr, "");
  return JSON.parse(stdout);
}

const FLAT = {
  map: "over ten million tasks of a map",
  run: "over a million run calls from short-lived fibers",
  loop: "over a million run calls from one fiber",
  futures: "over futures, bulk calls and maps from one fiber",
  stream: "over a million streamed elements",
  source: "over a map of a Stream that suspends",
  signal: "over millions of tasks with one signal",
  effects: "over Effect handlers that suspend",
  cancelled: "over tasks that are cancelled or time out",
  tree: "in a tree of ten million subtasks",
  effectTree: "in a tree of Effect handlers",
  progress: "in a loop that calls back three million times",
  actors: "once 200,000 actors have been closed",
};
for (const [workload, when] of Object.entries(FLAT)) {
  Deno.test(`host and thread heaps grow by less than 10 MB ${when}`, async () => {
    const { host, thread } = await measure(workload);
    assert(host < 10 && thread < 10, `the host grew by ${host} MB, and a thread by ${thread} MB`);
  });
}

Deno.test("a periodic task's millionth run leaves the heap where its thousandth did", async () => {
  const { host } = await measure("periodic");
  assert(host < 1, `the host grew by ${host} MB`);
});

Deno.test("a future that is kept, or a cancelled far-off entry, lets go of its input", async () => {
  const { host, kept } = await measure("inputs");
  assert(host < 10 && kept === 200, `${kept} futures hold ${host} MB`);
});

Deno.test("a small input that is scheduled or queued holds only its own bytes", async () => {
  const { host } = await measure("slabs");
  assert(host < 5, `6,000 numbers hold ${host} MB`);
});

Deno.test("an idle thread does not keep its last result", async () => {
  const { thread } = await measure("idle");
  assert(thread < 10, `the thread holds ${thread} MB`);
});

Deno.test("threads let go of a share that is disposed of or dropped, and of shared buffers", async () => {
  const sizes = await measure("shares"), { inUse, buffers, ...left } = sizes;
  assert(inUse >= 50 && Object.values(left).every((size) => size < 10) && buffers < 100, JSON.stringify(sizes));
});

Deno.test("shared and copied buffers are freed when nothing forces a collection", async () => {
  const { process } = await measure("unforced");
  assert(process < 800, `6,000 MB of inputs left the process ${process} MB larger`);
});

Deno.test("a failure that nobody awaits is logged when its future is collected", async () => {
  assertEquals(await measure("unseen"), { logged: 1 });
});

Deno.test("a short string that is kept holds none of its neighbours", async () => {
  const { each } = await measure("strings");
  assert(each < 200, `an id takes ${each} bytes`);
});

Deno.test("a share that is submitted to a terminated pool does not keep that pool", async () => {
  assertEquals(await measure("terminated"), { kept: 0 });
});

Deno.test("a stream's buffer that is dropped unread leaves room for the next", async () => {
  assertEquals(await measure("dropped"), { rounds: 3 });
});
