// deno run --allow-read --allow-write main.ts orders.ndjson orders.db
// Each line of the input is like: {"customer":"acme","item":"anvil","cents":1299}
import { Effect, Exit, Stream } from "effect";
import { Executors, ThreadPool } from "@spindle/executor";
import { openDatabase, tasks } from "./tasks.ts";

/** The file's lines that are not blank, numbered from 1. The decoder drops a byte-order mark. */
function linesOf(path: string): Stream.Stream<{ line: number; text: string }, Error> {
  const evaluate = () => Deno.openSync(path).readable.pipeThrough(new TextDecoderStream("utf-8", { fatal: true }));
  const open = Effect.try({ try: evaluate, catch: (cause) => new Error(`Cannot open ${path}: ${cause}`) });
  const onError = (cause: unknown) => new Error(`Cannot read ${path} as UTF-8 text: ${cause}`);
  return Stream.unwrap(Effect.map(open, (text) => Stream.fromReadableStream({ evaluate: () => text, onError }))).pipe(
    Stream.splitLines,
    Stream.map((text, index) => ({ line: index + 1, text })),
    Stream.filter(({ text }) => text.trim() !== ""),
  );
}

/** Lines with one key are stored in order. A line that is not JSON has no order to keep. */
function customerOf({ text }: { text: string }): string {
  try {
    return String(JSON.parse(text).customer);
  } catch {
    return "";
  }
}

const load = Effect.fnUntraced(function* (path: string) {
  const pool = yield* ThreadPool;
  let stored = 0, bad = 0;
  const skip = ({ line, message }: { line: number; message: string }) =>
    Effect.sync(() => {
      bad++;
      console.log(`Line ${line} is bad: ${message.replace(/\s+/g, " ")}`);
    });
  yield* pool.mapExit(linesOf(path), tasks.store, { key: customerOf }).pipe(
    Stream.runForEach(([, exit]) =>
      Exit.isSuccess(exit) ? Effect.sync(() => stored++) : Effect.catchTag(exit, "BadLine", skip)
    ),
  );
  console.log(`Stored ${stored} orders; skipped ${bad} bad lines`);
});

function fail(message: string): never {
  console.error(message);
  Deno.exit(1);
}

if (Deno.args.length !== 2) fail("Usage: main.ts <orders.ndjson> <orders.db>");
const [input, database] = Deno.args;
await Deno.stat(input).catch(() => fail(`Cannot find ${input}`));
openDatabase(database).close(); // Threads that made the table all at once could lock each other out.
await load(input).pipe(
  Effect.provide(Executors.fixed(2, { threadData: database })),
  Effect.catch((error) => Effect.sync(() => fail(error.message))),
  Effect.runPromise,
);
