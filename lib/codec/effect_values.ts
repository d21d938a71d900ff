/** Importing this module teaches the decoder Effect's data types. A thread does so only when it needs Effect. */
import * as Data from "effect/Data";
import * as DateTime from "effect/DateTime";
import * as Duration from "effect/Duration";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import type { EffectKind } from "../platform/effect_ids.ts";
import { installEffectValues } from "./decode.ts";

installEffectValues({ yieldable: Data.Error.prototype, build });

function build(kind: EffectKind, content: () => unknown, keep: (value: unknown) => void): void {
  const fill = (box: object, field: string): void => {
    keep(box);
    Object.assign(box, { [field]: content() });
  };
  switch (kind) {
    case "Some":
      return fill(Option.some(undefined), "value");
    case "Success":
      return fill(Result.succeed(undefined), "success");
    case "Failure":
      return fill(Result.fail(undefined), "failure");
    case "None":
      content();
      return keep(Option.none());
    case "Duration":
      return keep(Duration.fromInputUnsafe(content() as number | bigint));
    case "Utc":
      return keep(DateTime.makeUnsafe(content() as number));
    case "Zoned": {
      const [time, timeZone] = content() as [number, string | number];
      return keep(DateTime.makeZonedUnsafe(time, { timeZone }));
    }
    default:
      throw new RangeError(`The encoded value has the unknown Effect type ${kind}`);
  }
}
