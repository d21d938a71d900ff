import { EffectId } from "../platform/effect_ids.ts";

const STREAM_IT = "collect it into an array, or run its handler with 'stream'";

/** For Effect's types that do not cross. They have no class that could be listed. */
const EFFECT_REMEDIES = Object.entries({
  Effect: "an Effect or an Exit; a handler may return one, but not inside a promise or another value",
  Stream: `a Stream; ${STREAM_IT}`,
  Chunk: "a Chunk; send an array",
  HashMap: "a HashMap; send a Map",
  HashSet: "a HashSet; send a Set",
  Redacted: "Redacted; send its value",
});

/** Says what an instance that cannot cross is, and what to do instead. */
export function describeRefusal(value: object): string {
  const effect = EFFECT_REMEDIES.find(([type]) => EffectId[type as keyof typeof EffectId] in value);
  if (effect !== undefined) return `is ${effect[1]}`;
  return `is an instance of ${Object.getPrototypeOf(value).constructor?.name || "a class"}; ${remedyFor(value)}`;
}

function remedyFor(value: object): string {
  if (value instanceof MessagePort || value instanceof ReadableStream || value instanceof WritableStream) {
    return "move it with 'transfer'";
  }
  if (value instanceof Promise) return "await it first";
  if ("next" in value) return STREAM_IT;
  if (value.constructor === Object) return "send plain data";
  return "list the class in the task set's 'classes', or send plain data";
}
