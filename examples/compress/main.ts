// deno task demo [folder] [--timeline]
// Compresses and hashes every file under a folder: once on a thread per core, and once on one thread.
// With --timeline, it also writes timeline.json, which opens in Perfetto and in Chrome's developer tools.
import { resolve } from "node:path";
import { Duration, Effect, Exit, Fiber, Stream } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { filesUnder, reasonOf } from "./files.ts";
import { tasks } from "./tasks.ts";

/** Runs one task per file on the pool, and gives each file with how its task ended. */
const squeezeAll = Effect.fnUntraced(function* (files: Array<string>, writesTimeline: boolean) {
  const pool = yield* ThreadPool;
  const threads = yield* pool.prestartAllCoreThreads;
  const profiling = writesTimeline
    ? yield* Effect.forkChild(pool.profile("5 minutes"), { startImmediately: true })
    : undefined;
  let done = 0;
  const [time, exits] = yield* pool.mapExit(files, tasks.squeeze, { ordered: false }).pipe(
    Stream.tap(() => Effect.sync(() => showProgress(`${plural(threads, "thread")}: ${++done} of ${files.length}`))),
    Stream.runCollect,
    Effect.timed,
  );
  showProgress("");
  if (profiling !== undefined) {
    yield* pool.shutdown; // A profile ends with its pool.
    Deno.writeTextFileSync("timeline.json", JSON.stringify((yield* Fiber.join(profiling)).timeline));
  }
  return { threads, seconds: Duration.toSeconds(time), exits };
});

const report = Effect.fnUntraced(function* (files: Array<string>) {
  const many = yield* Effect.provide(
    squeezeAll(files, Deno.args.includes("--timeline")),
    Executors.fixed(undefined, { name: "squeeze" }),
  );
  const one = yield* Effect.provide(squeezeAll(files, false), Executors.single());

  const results = [];
  for (const [path, exit] of many.exits) {
    if (Exit.isSuccess(exit)) results.push(exit.value);
    else console.error(`Cannot read ${path}: ${reasonOf((yield* Effect.orDie(Effect.flip(exit))).cause)}`);
  }
  const size = results.reduce((sum, file) => sum + file.size, 0);
  const saved = results.reduce((sum, file) => sum + Math.max(0, file.size - file.packed), 0);
  console.log(`Files    ${results.length}, ${new Set(results.map((file) => file.sha256)).size} of them distinct`);
  console.log(`Saved    ${saved.toLocaleString("en")} of ${size.toLocaleString("en")} bytes`);
  console.log(
    `Time     ${many.seconds.toFixed(2)} s on ${plural(many.threads, "thread")}, ` +
      `${one.seconds.toFixed(2)} s on one (${(one.seconds / many.seconds).toFixed(1)}×)`,
  );
  for (const [thread, its] of [...Map.groupBy(results, (file) => file.threadName)].sort()) {
    console.log(`Tasks    ${its.length} on ${thread}`);
  }
  if (results.length < files.length) Deno.exitCode = 1;
});

function showProgress(text: string): void {
  if (Deno.stderr.isTerminal()) Deno.stderr.writeSync(new TextEncoder().encode(`\r\x1b[K${text}`));
}

function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

const folder = resolve(Deno.args.find((arg) => arg !== "--timeline") ?? ".");
await Effect.try(() => filesUnder(folder)).pipe(
  Effect.flatMap((files) => files.length > 0 ? report(files) : Effect.sync(() => console.log(`No files in ${folder}`))),
  Effect.catchTag("UnknownError", ({ cause }) =>
    Effect.sync(() => {
      console.error(`Cannot read the folder ${folder}: ${reasonOf(cause)}`);
      Deno.exitCode = 1;
    })),
  Effect.runPromise,
);
