/** Metrics whose state is computed when they are read. Effect's `Metric.registerUnsafe` does this, but is unstable. */
import * as Context from "effect/Context";
import * as Metric from "effect/Metric";

/** Lists a metric in a context's registry, with `get` as the source of its state. Gives the way to remove it. */
export function registerLazily<State>(
  context: Context.Context<never>,
  metric: Metric.Metric<never, State>,
  get: () => State,
): () => void {
  const registry = Context.get(context, Metric.MetricRegistry), scratch: typeof registry = new Map();
  // Reading a metric in an empty registry shows the key and the entry that Effect gives it.
  metric.valueUnsafe(Context.add(context, Metric.MetricRegistry, scratch));
  const [[key, made]] = scratch, entry = { ...made, hooks: { ...made.hooks, get } };
  registry.set(key, entry);
  return () => void (registry.get(key) === entry && registry.delete(key));
}
