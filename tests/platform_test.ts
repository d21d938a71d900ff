// Each workaround in lib/platform is still needed. Where no other test shows that it works, one here does.
import { assert, assertEquals, assertThrows } from "@std/assert";
import { Buffer } from "node:buffer";
import {
  BigDecimal,
  Cause,
  Chunk,
  ConfigProvider,
  Cron,
  DateTime,
  Duration,
  Effect,
  Exit,
  HashMap,
  HashSet,
  Logger,
  Metric,
  Option,
  Redacted,
  Result,
  Schema,
  Stream,
} from "effect";
import process from "node:process";
import { cronFields } from "../lib/platform/effect/cron_fields.ts";
import { millisOf } from "../lib/platform/effect/durations.ts";
import { EffectId, ReferenceKey } from "../lib/platform/effect/effect_ids.ts";
import { optionsOf } from "../lib/platform/effect/metric_options.ts";
import { rawBytesOf } from "../lib/platform/raw_text.ts";
import { withStacksAbove } from "../lib/platform/stacks.ts";
import { graceTimer, realTimer } from "../lib/platform/time/timers.ts";
import { Validator } from "../lib/validate.ts";
import { runProgram } from "./support/process.ts";

const NEEDS = {
  chain: "async_context.ts: a fiber keeps memory for each suspension",
  ballast: "ballast.ts: shared buffers that nothing needs pile up",
  lock: "stoppable.ts, thread_port.ts: a thread with no Web Lock runs on, though terminate says otherwise",
  swallowed: "stoppable.ts: a stop can be swallowed by a call that fails",
  argv: "thread_process.ts: a thread has an argv of its own",
  signals: "thread_process.ts: a thread's listener takes a signal from the process",
  movedStream: "moved_streams.ts: a stream does not notice that its thread has ended",
  cryptoKey: "crypto_key.ts: a key from another thread is cloned into an empty object",
  onDemand: "on_demand.ts: a thread's start reads what a literal import names, though it is never made",
  https: "spawn.ts: a Worker refuses an https URL",
  permissions: "spawn.ts: permissions without their flag end the process",
  longTimer: "timers.ts: a long timer fires at once",
  hold: "timers.ts: a pending waitAsync does not keep the process alive",
  exit: "exit.ts: Deno.exit fires no exit event",
};
for (const [program, need] of Object.entries(NEEDS)) {
  Deno.test(`still needed, ${need}`, async () => {
    const { stdout, stderr } = await runProgram("tests/programs/platform.ts", [program], [
      "-A",
      "--v8-flags=--expose-gc",
    ]);
    assertEquals(stdout, "true", stderr);
  });
}

const sourceOf = (module: string) =>
  Deno.readTextFileSync(new URL(`../src/${module}.ts`, import.meta.resolve(`effect/${module}`)));

Deno.test("effect_ids.ts: each id marks its type", () => {
  const error = Effect.runSync(Effect.flip(Schema.decodeUnknownEffect(Schema.String)(1)));
  const samples: Record<keyof typeof EffectId, object> = {
    Effect: Effect.void,
    Logger: Logger.make(() => {}),
    Stream: Stream.empty,
    Option: Option.none(),
    Result: Result.succeed(1),
    Duration: Duration.zero,
    DateTime: DateTime.makeUnsafe(0),
    Chunk: Chunk.empty(),
    HashMap: HashMap.empty(),
    HashSet: HashSet.empty(),
    BigDecimal: BigDecimal.fromBigInt(1n),
    Redacted: Redacted.make(1),
    Exit: Exit.void,
    Cause: Cause.empty,
    SchemaError: error,
    SchemaIssue: error.issue,
  };
  assertEquals(Object.entries(EffectId).filter(([type, id]) => !(id in samples[type as "Effect"])), []);
});

Deno.test("effect_ids.ts: each key is its reference's", () => {
  assertEquals(ReferenceKey, {
    ConfigProvider: ConfigProvider.ConfigProvider.key,
    MetricRegistry: Metric.MetricRegistry.key,
  });
});

Deno.test("metric_options.ts: a summary's limits are not in the registry, and are found", () => {
  for (const [maxSize, maxAge] of [[1, 1], [50, 3_600_000], [1000, 10], [7, Infinity]]) {
    const registry = new Map(), summary = Metric.summary("waits", { maxSize, maxAge, quantiles: [0.5] });
    Effect.runSync(Effect.provideService(Metric.value(summary), Metric.MetricRegistry, registry));
    const [entry] = registry.values();
    assert(!("maxSize" in entry || "options" in entry));
    const options = optionsOf(entry);
    assertEquals([options.maxSize, options.maxAge, options.quantiles], [maxSize, maxAge, [0.5]]);
  }
});

Deno.test("still needed, schema_issue.ts: an issue holds code", () => {
  const { issue } = Effect.runSync(
    Effect.flip(Schema.decodeUnknownEffect(Schema.String.check(Schema.isMinLength(2)))("")),
  );
  assert(Deno.inspect(issue, { depth: 9 }).includes("[Function"));
});

Deno.test("still needed, lazy_metrics.ts: Effect's own way is unstable", () => {
  const [comment] = /\/\*\*(?:(?!\/\*\*)[^])*?\*\/\nexport const registerUnsafe/.exec(sourceOf("Metric"))!;
  assert(comment.includes("@stability unstable"));
});

Deno.test("still needed, cron_fields.ts: the type of a Cron hides a field that changes its meaning", () => {
  const cron = Cron.parseUnsafe("0 0 */2 * mon", "UTC"),
    remade = Cron.make({ ...cronFields(cron), tz: DateTime.zoneMakeOffset(0) });
  assertEquals([cronFields(cron).and, Cron.next(remade, 0)], [true, Cron.next(cron, 0)]);
  assert(/@internal \*\/\s+readonly and:/.test(sourceOf("Cron")));
});

Deno.test("still needed, durations.ts: Effect reads mistakes as no time at all", () => {
  for (const mistake of [NaN, new Date(), { second: 5 }] as Array<never>) {
    assertEquals([Option.map(Duration.fromInput(mistake), Duration.toMillis), millisOf(mistake)], [
      Option.some(0),
      undefined,
    ]);
  }
});

Deno.test("timers.ts: a long timer or grace does not fire at once", async () => {
  let fired = 0;
  const cancels = [realTimer(2 ** 31, () => fired++), graceTimer(2 ** 40, () => fired++)];
  await new Promise<void>((resolve) => graceTimer(20, resolve));
  cancels.forEach((cancel) => cancel());
  assertEquals(fired, 0);
});

Deno.test("raw_text.ts: the serializer's output ends with the string", () => {
  for (const length of [3000, 3001, 16_383, 16_384, 2 ** 21]) {
    for (const [character, encoding] of [["é", "latin1"], ["線", "utf16le"]] as const) {
      const text = "a" + character.repeat(length);
      assert(Buffer.from(text, encoding).equals(rawBytesOf(text)));
    }
  }
});

Deno.test("stacks.ts: Deno writes a stack when it is first read, and a program's own way is left alone", () => {
  // One module both calls the handler and throws, as in the npm package.
  const url = import.meta.resolve("../lib/validate.ts"), check = new Validator("test");
  const handler = () => check.refuse("n", "be 1", 2);
  const options = new Proxy({}, { ownKeys: handler });
  const [trimmed, whole, own] = [0, 1, 2].map(() => assertThrows(() => check.options(options, [])) as Error);
  assert(/validate\.ts.*\n +at .*handler .*platform_test\.ts/.test(withStacksAbove(url, () => trimmed.stack!)));
  assertEquals([trimmed, whole].map(({ stack }) => stack!.includes("Validator.options")), [false, true]);
  Reflect.set(Error, "prepareStackTrace", () => "own");
  const stack = withStacksAbove(url, () => own.stack);
  Reflect.deleteProperty(Error, "prepareStackTrace");
  assertEquals(stack, "own");
});

Deno.test("still needed, deno_flags.ts: a program is not told the flags that it was started with", () => {
  assertEquals(process.execArgv, []);
});
