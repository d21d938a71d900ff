// Effect handlers that use their submitter's Config, tracer, metrics and references.
import process from "node:process";
import { Config, ConfigProvider, Context, Effect, Layer, Metric, Redacted, Stream, Tracer } from "effect";
import { codec, defineTasks, subtask } from "@spindle/executor";
import { Board } from "./board.ts";

export const Tenant = Context.Reference<unknown>("Tenant", { defaultValue: () => "nobody" });
export const Locale = Context.Reference<string>("Locale", { defaultValue: () => "en" });

export const pages = Metric.counter("pages", { description: "Pages seen", incremental: true });
export const large = Metric.counter("large", { bigint: true });
export const level = Metric.gauge("level");
export const words = Metric.frequency("words", { preregisteredWords: ["never"] });
export const sizes = Metric.histogram("sizes", { boundaries: [1, 10, 100] });
export const waits = Metric.summary("waits", { maxAge: "1 hour", maxSize: 50, quantiles: [0.5, 0.9] });
export const ALL_METRICS = [pages, large, level, words, sizes, waits, Metric.withAttributes(pages, { odd: "1" })];

export const measure = (n: number) =>
  Effect.all([
    Metric.update(pages, 1),
    Metric.update(Metric.withAttributes(pages, { odd: String(n % 2) }), 1),
    Metric.update(large, 2n ** 60n),
    Metric.modify(level, n),
    Metric.update(words, `word${n % 3}`),
    Metric.update(sizes, n),
    Metric.update(waits, n),
  ], { discard: true });

export const within = defineTasks(import.meta, {
  rate: () => Config.Int("RATE").pipe(Config.withDefault(0), Effect.map((rate) => rate)),
  required: (name: string) => Effect.map(Config.Int(name), (value) => value),
  nested: () => Effect.map(Config.nested(Config.String("HOST"), "DB"), (host) => host),
  secret: () => Effect.tap(Config.Redacted("TOKEN"), (token) => Effect.log("using", token, { token })),
  failWithSecret: () => Effect.flatMap(Config.Redacted("TOKEN"), (token) => Effect.die({ token, retry() {} })),
  badSecret: () => Effect.map(Config.Redacted("TOKEN"), (token) => Redacted.make({ [Redacted.value(token)]() {} })),
  measure,
  measureThenCrash: (id: number, context) =>
    Effect.gen(function* () {
      yield* Metric.update(pages, 5);
      yield* Effect.log("counted");
      Board.of(context).enter(id);
      yield* Effect.promise(() => Board.of(context).opened(id));
      (globalThis.Deno ?? process).exit(1);
    }).pipe(Effect.withSpan("doomed")),
  traced: (fail: boolean) =>
    Effect.gen(function* () {
      yield* Effect.annotateCurrentSpan({ rows: 3 });
      yield* Effect.withSpan(Effect.log("inside"), "inner", { kind: "client" });
      if (fail) return yield* Effect.fail("no rows");
    }).pipe(Effect.withSpan("outer")),
  tracedStream: () => Stream.mapEffect(Stream.range(1, 3), (n) => Effect.withSpan(Effect.succeed(n), "element")),
  references: () => Effect.all([Tenant, Locale]),
  /** Each leaf reads Config and a reference, counts, and makes a span. */
  tree: (depth: number): Effect.Effect<Array<string>, unknown, never> =>
    (depth === 0
      ? Effect.gen(function* () {
        yield* Metric.update(pages, 1);
        for (const end = performance.now() + 2; performance.now() < end;);
        return [`${yield* Config.Int("RATE")} ${yield* Tenant}`];
      })
      : Effect.map(
        Effect.forEach([0, 1], () => subtask(within.tree(depth - 1)), { concurrency: 2 }),
        (halves) => halves.flat(),
      )).pipe(Effect.withSpan(`depth ${depth}`)) as never,
}, { inherit: [Tenant] });

export class Guest {}
export class Admin {}

const seen = () =>
  Effect.map(Effect.all([Tenant, Locale]), ([tenant, locale]) => `${tenant!.constructor.name} ${locale}`);
const reordered = defineTasks(import.meta, { reordered: seen }, { inherit: [Locale, Tenant], classes: [Admin, Guest] });
const unlisted = defineTasks(import.meta, { unlisted: seen }, { inherit: [Tenant], classes: [Admin] });
const localOnly = defineTasks(import.meta, { localOnly: seen }, { inherit: [Locale] });
const heirless = defineTasks(import.meta, { heirless: (_: void, { subtask }) => subtask(reordered.reordered()) });

/** A plain handler, whose subtasks are of its own set and of others. */
export const testators = defineTasks(import.meta, {
  own: seen,
  bequeath: (name: string, { subtask }): Promise<string> =>
    subtask({ ...testators, ...reordered, ...unlisted, ...localOnly, ...heirless }[name]()),
}, { inherit: [Tenant, Locale], classes: [Guest, Admin] });
export const HEIRS = [reordered, unlisted, localOnly, heirless];

export class Device {
  /** A test sets it on the host, so that only a thread can rebuild one. */
  static isAbsent = false;
}
const device = codec(Device, () => 0, () => {
  if (Device.isAbsent) throw new Error("no device here");
  return new Device();
});
export const devices = defineTasks(import.meta, { tenantOf: (_: Device | null) => Tenant }, {
  inherit: [Tenant],
  codecs: [device],
});

class Limits
  extends Context.Service<Limits, { readonly rate: number; readonly reread: Effect.Effect<number> }>()("Limits") {}

export const configured = defineTasks(import.meta, {
  limit: () => Limits.useSync(({ rate }) => rate),
  reread: () => Limits.use(({ reread }) => reread),
}, {
  layer: Layer.effect(
    Limits,
    Effect.gen(function* () {
      const read = Effect.orDie(Config.Int("RATE").pipe(Config.withDefault(0)));
      return { rate: yield* read, reread: Effect.provideContext(read, yield* Effect.context<never>()) };
    }),
  ),
});

let ownSpans = 0;

export const selfSufficient = defineTasks(import.meta, {
  rateAndSpans: () => Effect.withSpan(Effect.map(Config.Int("RATE"), (rate) => [rate, ownSpans]), "own"),
}, {
  layer: Layer.merge(
    ConfigProvider.layer(ConfigProvider.fromUnknown({ RATE: 7 })),
    Layer.succeed(Tracer.Tracer, Tracer.make({ span: (options) => (ownSpans++, new Tracer.NativeSpan(options)) })),
  ),
});
