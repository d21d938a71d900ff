import type * as Logger from "effect/Logger";
import { Prototype as Pipeable } from "effect/Pipeable";
import { EffectId } from "./effect_ids.ts";

/** `Logger.make`, whose module would load a third more of Effect. */
export function makeLogger(log: (options: Logger.Options<unknown>) => void): Logger.Logger<unknown, void> {
  return Object.assign(Object.create(Pipeable), { log, [EffectId.Logger]: {} });
}
