// Real packages, which only this folder depends on.
import { assert, assertEquals, assertInstanceOf, assertStringIncludes, assertThrows } from "@std/assert";
import * as NodeSdk from "@effect/opentelemetry/NodeSdk";
// Peers of that layer, which the runtime installs only when they are imported.
import "@opentelemetry/resources";
import "@opentelemetry/sdk-logs";
import "@opentelemetry/sdk-metrics";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import MarkdownIt from "markdown-it";
import { Effect, Layer } from "effect";
import { NotCloneable, TaskThrew, ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { within } from "../support/context_tasks.ts";
import { failsWith, test, wait } from "../support/harness.ts";
import { observed } from "../support/observed.ts";
import { pathOf } from "../support/process.ts";
import { byDefault, handlers, listed, plain } from "./tasks.ts";

const SCRIPT = "const pattern = /a+/gu, big = 10n; class A { #b = `x${big}`; async *c({ d = 1 }, ...e) { yield e; } }";
const MARKDOWN = Deno.readTextFileSync(pathOf("docs/tasks.md"));
const BAD_USER = { name: "x", tags: ["a", "c"] };

test("acorn's tree arrives as plain data, or with its classes", function* ({ makePool }) {
  const pool = yield* makePool(), tree = handlers.script(SCRIPT);
  const { message } = yield* failsWith(pool.run(byDefault.script(SCRIPT)), NotCloneable);
  assertStringIncludes(message, `'instances: "plain"'`);
  assertEquals(yield* pool.run(plain.script(SCRIPT)), structuredClone(tree));
  assertEquals(yield* pool.run(listed.script(SCRIPT)), tree);
});

test("acorn's syntax error arrives with its position", function* ({ makePool }) {
  const pool = yield* makePool(), source = "let a = 1;\nlet b = ;";
  const local = assertThrows(() => handlers.script(source));
  for (const tasks of [byDefault, plain, listed]) {
    const { cause } = yield* failsWith(pool.run(tasks.script(source)), TaskThrew);
    assertInstanceOf(cause, SyntaxError);
    assertEquals([cause.message, cause.pos, cause.raisedAt], [local.message, 19, local.raisedAt]);
    assertEquals([cause.loc.line, cause.loc.column], [2, 8]);
  }
});

test("markdown-it's tokens arrive, and render as they would have", function* ({ makePool }) {
  const pool = yield* makePool(), markdown = new MarkdownIt();
  assertEquals(yield* pool.run(plain.markdown(MARKDOWN)), structuredClone(handlers.markdown(MARKDOWN)));
  const tokens = yield* pool.run(listed.markdown(MARKDOWN));
  assertEquals(markdown.renderer.render(tokens, markdown.options, {}), markdown.render(MARKDOWN));
});

test("zod's error arrives with its issues, thrown or returned", function* ({ makePool }) {
  const pool = yield* makePool(), local = handlers.maybeUser(BAD_USER).error;
  assertEquals(local.issues.map(({ path }) => path), [["name"], ["tags", 1]]);
  const thrown = (yield* failsWith(pool.run(byDefault.user(BAD_USER)), TaskThrew)).cause;
  for (const error of [thrown, (yield* pool.run(plain.maybeUser(BAD_USER))).error]) {
    assertEquals([error.name, error.message, error.issues], ["ZodError", local.message, local.issues]);
  }
});

test("OpenTelemetry on the host alone exports one trace, with the handler's spans", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), exporter = new InMemorySpanExporter();
  const spanProcessor = new SimpleSpanProcessor({ exporter });
  const otel = yield* Layer.build(NodeSdk.layer(() => ({ resource: { serviceName: "test" }, spanProcessor })));
  yield* pool.run(within.traced(true)).pipe(Effect.ignore, Effect.withSpan("request"), Effect.provideContext(otel));
  yield* wait(spanProcessor.forceFlush());
  const spans = exporter.getFinishedSpans(), [inner, outer, task, request] = spans;
  assertEquals(spans.map(({ name }) => name), ["inner", "outer", "process traced", "request"]);
  assertEquals(new Set(spans.map((span) => span.spanContext().traceId)).size, 1);
  assertEquals(spans.map((span) => span.parentSpanContext?.spanId), [
    outer.spanContext().spanId,
    task.spanContext().spanId,
    request.spanContext().spanId,
    undefined,
  ]);
  assertEquals([outer.attributes.rows, outer.status.message], [3, "no rows"]);
  assert(inner.duration[1] > 0 && inner.duration[0] === 0);
});

/** Each task's span: its name, how it ended, and whether a thread had it. */
function summariesOf(exporter: InMemorySpanExporter) {
  return exporter.getFinishedSpans().filter(({ kind }) => kind === SpanKind.CONSUMER).map(
    ({ name, attributes, status }) => {
      assertEquals([attributes["messaging.system"], attributes["messaging.consumer.group.name"]], ["spindle", "p"]);
      assert(attributes["spindle.wait_ms"] as number >= 0);
      const { "spindle.outcome": outcome, "error.type": type, "thread.name": thread } = attributes;
      return [name, outcome, type, status.code === SpanStatusCode.ERROR, thread];
    },
  );
}

const SUMMARIES = [
  ["process leaf", "succeeded", undefined, false, "p-thread-1"],
  ["process leaf", "failed", "RangeError", true, "p-thread-1"],
  ["process root", "failed", "TaskTimedOut", true, undefined],
  ["process root", "cancelled", undefined, false, undefined],
];
const CALLS = [[observed.leaf(1)], [observed.leaf(2)], [observed.root(0), { deadline: 0 }], [observed.root(0), {
  signal: AbortSignal.abort(),
}]];

for (const kind of ["stoppable", "process"]) {
  test(`each plain task has a span, with Effect's tracer (${kind})`, function* ({ makePool }) {
    const pool = yield* makePool({ name: "p", threadData: 0 }), exporter = new InMemorySpanExporter();
    const spanProcessor = new SimpleSpanProcessor({ exporter });
    const otel = yield* Layer.build(NodeSdk.layer(() => ({ resource: { serviceName: "test" }, spanProcessor })));
    yield* Effect.provideContext(Effect.forEach(CALLS, (call) => Effect.ignore(pool.run(...call))), otel);
    yield* Effect.andThen(pool.run(observed.leaf(1)), wait(spanProcessor.forceFlush()));
    assertEquals(summariesOf(exporter), SUMMARIES);
  }, { factory: ThreadFactory[kind]() });
}

Deno.test("each task has a span, with one of OpenTelemetry's own tracers", async () => {
  const exporter = new InMemorySpanExporter(), processor = new SimpleSpanProcessor({ exporter });
  const tracer = new TracerProvider({ spanProcessors: [processor] }).getTracer("test");
  await using pool = createPool({ name: "p", coreSize: 1, tracer });
  for (const call of CALLS) await pool.run(...call).catch(() => {});
  await Promise.all([pool.broadcast(observed.leaf(1)), pool.forRange(2, observed.leaf)]);
  await processor.forceFlush();
  assertEquals(summariesOf(exporter), [...SUMMARIES, SUMMARIES[0], SUMMARIES[0], SUMMARIES[0]]);
});
