/** Importing this module teaches the codec Effect's data types. A thread does so only when it needs Effect. */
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
import type { EffectKind } from "../platform/effect_ids.ts";
import { addBuiltIn, checked, pairsOf } from "./built_in.ts";
import { installEffectValues } from "./decode.ts";

installEffectValues({ yieldable: Data.Error.prototype, build });

addBuiltIn("Chunk", (chunk) => [...chunk], (items) => Chunk.fromIterable(items));
addBuiltIn("HashSet", (set) => [...set], (items) => HashSet.fromIterable(items));
addBuiltIn("HashMap", (map) => [...map].flat(), (parts) => HashMap.fromIterable(pairsOf(parts)));
addBuiltIn(
  "BigDecimal",
  ({ value, scale }: BigDecimal.BigDecimal) => [value, scale],
  ([value, scale]) => BigDecimal.make(checked("bigint", value), checked("number", scale)),
);
addBuiltIn(
  "Redacted",
  (redacted: Redacted.Redacted<unknown>) => [Redacted.value(redacted), redacted.label ?? ""],
  ([value, label]) => Redacted.make(value, { label: checked("string", label) }),
);
addBuiltIn(
  "Exit",
  (exit: Exit.Exit<unknown, unknown>) => Exit.isSuccess(exit) ? ["Success", exit.value] : partsOf(exit.cause),
  (parts) => parts[0] === "Success" ? Exit.succeed(parts[1]) : Exit.failCause(causeFrom(parts)),
);
addBuiltIn("Cause", partsOf, causeFrom);

/** A reason's annotations, which say where in its thread it arose, are left behind. */
function partsOf({ reasons }: Cause.Cause<unknown>): Array<unknown> {
  return reasons.flatMap((it) => [it._tag, it._tag === "Fail" ? it.error : it._tag === "Die" ? it.defect : it.fiberId]);
}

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
