// Hosts that need a process of their own. The first argument names one.
import { readFile } from "node:fs/promises";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { runInNewContext } from "node:vm";
import { Effect, Logger } from "effect";
import { Executors, ThreadFactory, ThreadPool } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { probes } from "./probes.js";

const [name, argument] = process.argv.slice(2);
const open = (options) => createPool({ coreSize: 1, factory: ThreadFactory.process(options) });

const hosts = {
  tool: () => open().run(probes.tool()),
  /** Nobody reads its stderr until it has answered, so it must log nothing itself. */
  stalled: () =>
    Effect.gen(function* () {
      const pool = yield* ThreadPool;
      const { _tag } = yield* Effect.flip(pool.run(probes.flood(), { timeout: 300 }));
      const file = yield* Effect.promise(() => readFile(new URL(import.meta.url)));
      return [_tag, (yield* pool.run(probes.terminal())).length, file.length > 0];
    }).pipe(
      Effect.provide(Executors.single({ interruptGrace: 50 })),
      Effect.provide([ThreadFactory.process(), Logger.layer([])]),
      Effect.runPromise,
    ),
  terminal: () => createPool({ coreSize: 1 }).run(probes.terminal()),
  elsewhere: () => open({ cwd: "../elsewhere" }).run(probes.surroundings()),
  moved: () => (process.chdir("../elsewhere"), open().run(probes.surroundings())),
  outOfMemory: () => createPool({ coreSize: 1 }).run(probes.fillHeap()).catch(({ message }) => message),
  async memoryLimit() {
    const pool = createPool({ coreSize: 1, factory: ThreadFactory.stoppable({ memoryLimit: 64 }) });
    return [
      await pool.run(probes.fillHeap()).catch(({ _tag, message }) => [_tag, /memory limit/.test(message)]),
      await pool.run(probes.reads([])),
    ];
  },
  /** As under Jest. */
  otherRealm: () => ((process.argv = runInNewContext("['a']")), open().run(probes.reads([]))),
  /** Leaves a rejection of its own unhandled, while a pool that runs subtasks on the host is open, and afterwards. */
  async rejects() {
    const heard = [], pool = createPool({ factory: ThreadFactory.inline() });
    const reject = (reason) => {
      if (argument !== "none") process.once(argument, (error) => heard.push(error.message));
      Promise.reject(new Error(reason));
      return setTimeout(20);
    };
    await pool.run(probes.leavesSubtask());
    await setTimeout(20);
    await reject("open");
    await pool.close();
    const listeners = process.listenerCount("unhandledRejection");
    await reject("closed");
    return [listeners, ...heard];
  },
  reads: () =>
    Promise.all(
      [[], undefined].map((flags) => open({ flags, cwd: "../elsewhere" }).run(probes.reads(JSON.parse(argument)))),
    ),
};
console.log(JSON.stringify(await hosts[name]()));
