/** Metrics whose state is computed when they are read. Effect's `Metric.registerUnsafe` does this, but is unstable. */
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";

/** Lists a metric in the registry while the scope is open, with `get` as the source of its state. */
export function registerLazily<State>(
  metric: Metric.Metric<never, State>,
  get: () => State,
): Effect.Effect<void, never, Scope.Scope> {
  return Effect.contextWith((context: Context.Context<never>) => {
    const registry = Context.get(context, Metric.MetricRegistry), scratch: typeof registry = new Map();
    // Reading a metric in an empty registry shows the key and the entry that Effect gives it.
    metric.valueUnsafe(Context.add(context, Metric.MetricRegistry, scratch));
    const [[key, made]] = scratch, entry = { ...made, hooks: { ...made.hooks, get } };
    registry.set(key, entry);
    return Effect.addFinalizer(() => Effect.sync(() => registry.get(key) === entry && registry.delete(key)));
  });
}
