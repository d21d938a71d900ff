/** Effect has a formatter too, but its module is unstable, and loads an HTTP server's. */
import * as Context from "effect/Context";
import * as Metric from "effect/Metric";

type Sample = readonly [suffix: string, value: number | bigint, label?: Record<string, unknown>];

/**
 * The metrics of every open pool, and those of their Effect handlers, in Prometheus's text form.
 *
 * @example
 * ```ts
 * import { createPool, prometheusText } from "@spindle/executor/promises";
 *
 * await using pool = createPool({ name: "images", coreSize: 2 });
 * console.log(prometheusText().includes(`spindle_core_size{pool="images"} 2`)); // true
 * ```
 */
export function prometheusText(): string {
  const families = new Map<string, Array<string>>();
  for (const metric of Metric.snapshotUnsafe(Context.empty())) {
    const name = nameOf(metric.id), [type, samples] = samplesOf(metric);
    const help = metric.description === undefined ? [] : [`# HELP ${name} ${escaped(metric.description)}`];
    const lines = families.get(name) ?? [...help, `# TYPE ${name} ${type}`];
    families.set(name, lines);
    for (const [suffix, value, label] of samples) {
      lines.push(`${name}${suffix}${labelsOf({ ...metric.attributes, ...label })} ${textOf(value)}`);
    }
  }
  return [...families.values()].flat().map((line) => `${line}\n`).join("");
}

function samplesOf({ type, state }: Metric.Metric.Snapshot): readonly [type: string, samples: Array<Sample>] {
  if (type === "Gauge") return ["gauge", [["", state.value]]];
  if (type === "Counter") return ["counter", [["", state.count]]];
  if (type === "Frequency") return ["counter", [...state.occurrences].map(([key, count]) => ["", count, { key }])];
  const totals: Array<Sample> = [["_sum", state.sum], ["_count", state.count]];
  if (type === "Summary") {
    const quantiles = state.quantiles.map(([quantile, value]): Sample => ["", value ?? NaN, { quantile }]);
    return ["summary", [...quantiles, ...totals]];
  }
  const buckets = [...state.buckets.filter(([bound]) => bound < Infinity), [Infinity, state.count]];
  return ["histogram", [
    ...buckets.map(([bound, count]): Sample => ["_bucket", count, { le: textOf(bound) }]),
    ...totals,
  ]];
}

function labelsOf(labels: Record<string, unknown>): string {
  const pairs = Object.entries(labels).map(([key, value]) =>
    `${nameOf(key)}="${escaped(`${value}`).replaceAll('"', '\\"')}"`
  );
  return pairs.length === 0 ? "" : `{${pairs.join(",")}}`;
}

const nameOf = (id: string): string => id.replace(/\W/g, "_").replace(/^(?=\d)/, "_");
const escaped = (text: string): string => text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
const textOf = (value: number | bigint): string =>
  String(value).replace(/^Infinity/, "+Inf").replace("Infinity", "Inf");
