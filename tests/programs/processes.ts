// Hosts of pools of processes. The first argument names the program.
import process from "node:process";
import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { program as entryProgram } from "../support/entry_tasks.ts";
import { harmful } from "../support/harmful.ts";

const [program, ...args] = Deno.args.map((arg, i) => i === 0 ? arg : JSON.parse(arg));
const open = (options?: object) => createPool({ coreSize: 1, factory: ThreadFactory.process(options) });

const programs: Record<string, () => Promise<unknown>> = {
  idle: () => open().run(harmful.pid()),
  spin: () => open().run(harmful.spinAndSay()),
  async exitWhileSpinning() {
    open().run(harmful.spinAndSay());
    await Deno.stdin.read(new Uint8Array(1));
    Deno.exit();
  },
  async interrupted() {
    await using pool = open();
    const before = await pool.run(harmful.pid()), { promise, resolve } = Promise.withResolvers<void>();
    Deno.addSignalListener("SIGINT", resolve);
    const alive = setInterval(() => {}, 1000);
    console.log("listening");
    await promise.finally(() => clearInterval(alive));
    return await pool.run(harmful.pid()) === before;
  },
  revoking() {
    const pool = open();
    Deno.permissions.revokeSync({ name: "write" });
    return pool.run(harmful.permissions([{ name: "write" }]));
  },
  async entry() {
    const pool = open({ entry: new URL("../support/entry.ts", import.meta.url) });
    return (await pool.run(entryProgram.argvAtTopLevel())).slice(3).map((arg) => JSON.parse(arg));
  },
  onWindows() {
    Object.defineProperty(process, "platform", { value: "win32" });
    return open().run(harmful.pid());
  },
  chatter: () => open().run(harmful.chatter(1000)),
  die: () => open({ memoryLimit: 64 }).run(args[0] === "heap" ? harmful.fillHeap() : harmful.die(args[0])),
  permissions: () => open(args[0] ?? undefined).run(harmful.permissions(args[1])),
};

try {
  console.log(JSON.stringify(await programs[program]()));
} catch (error) {
  const { _tag, message, cause } = error as Error & { _tag: string };
  console.log(JSON.stringify({ _tag, message, cause }));
}
