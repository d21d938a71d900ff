/** Importing this module teaches the codec Effect's data types. A thread, or the promise face, does so on demand. */
import * as BigDecimal from "effect/BigDecimal";
import * as Cause from "effect/Cause";
import * as Chunk from "effect/Chunk";
import * as Data from "effect/Data";
import * as DateTime from "effect/DateTime";
import * as Duration from "effect/Duration";
import * as Exit from "effect/Exit";
import * as HashMap from "effect/HashMap";
import * as HashSet from "effect/HashSet";
import * as Option from "effect/Option";
import * as Redacted from "effect/Redacted";
import * as Result from "effect/Result";
import type { EffectKind } from "../platform/effect/effect_ids.ts";
import { checked, installEffectValues, pairsOf } from "./built_in.ts";

installEffectValues({
  yieldable: Data.Error.prototype,
  build,
  fromParts: {
    Chunk: (items) => Chunk.fromIterable(items),
    HashSet: (items) => HashSet.fromIterable(items),
    HashMap: (parts) => HashMap.fromIterable(pairsOf(parts)),
    BigDecimal: ([value, scale]) => BigDecimal.make(checked("bigint", value), checked("number", scale)),
    Redacted: ([value, label]) => Redacted.make(value, { label: checked("string", label) }),
    Exit: (parts) => parts[0] === "Success" ? Exit.succeed(parts[1]) : Exit.failCause(causeFrom(parts)),
    Cause: causeFrom,
  },
});

function causeFrom(parts: Array<unknown>): Cause.Cause<unknown> {
  return Cause.fromReasons(
    pairsOf(parts).map(([tag, value]) => {
      if (tag === "Fail") return Cause.makeFailReason(value);
      if (tag === "Die") return Cause.makeDieReason(value);
      if (tag === "Interrupt") return Cause.makeInterruptReason(value === undefined ? value : checked("number", value));
      throw new RangeError("The encoded value has a cause with an unknown reason");
    }),
  );
}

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
    case "Duration": {
      const length = content();
      return keep(Duration.fromInputUnsafe(typeof length === "bigint" ? length : checked("number", length)));
    }
    case "Utc":
      return keep(DateTime.makeUnsafe(checked("number", content()) as number));
    case "Zoned": {
      const [time, zone] = content() as Array<unknown>;
      const timeZone = typeof zone === "string" ? zone : checked("number", zone);
      return keep(DateTime.makeZonedUnsafe(checked("number", time), { timeZone }));
    }
    default:
      throw new RangeError(`The encoded value has the unknown Effect type ${kind}`);
  }
}
