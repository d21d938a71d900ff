/** Between pulls and Effect's Streams. */
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { Inputs } from "./map/source.ts";
import type { Pulled } from "./pulled.ts";

export const toPulled: <A, R>(stream: Stream.Stream<A, unknown, R>) => Pulled<A, R> = Stream.toPull;

export function toStream<A, R>(pulled: Pulled<A, R>): Stream.Stream<A, unknown, R> {
  return Stream.unwrap(Effect.map(pulled, (pull) => Stream.fromPull(Effect.succeed(pull))));
}

export function inputsOf<In, R>(inputs: Iterable<In> | Stream.Stream<In, unknown, R>): Inputs<In, R> {
  return Stream.isStream(inputs) ? { pulled: toPulled(inputs as Stream.Stream<In, unknown, R>) } : { iterable: inputs };
}
