import type { EffectPart } from "./built_in.ts";

/** Teaches the decoder a part of Effect's data types. */
export function loadEffect(part: EffectPart): Promise<unknown> {
  return part === "config" ? import("./config_error.ts") : import("./effect_values.ts");
}
