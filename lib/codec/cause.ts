/** An Effect `Cause` as plain data, the form in which it crosses threads and is stored. */
import * as Cause from "effect/Cause";

/** The failures and defects of a cause. */
export type Reasons = ReadonlyArray<readonly ["Fail" | "Die", unknown]>;

/** Leaves out interruptions, unless `interrupted` gives an error to stand for them. */
export function reasonsOf(cause: Cause.Cause<unknown>, interrupted?: () => unknown): Reasons {
  return cause.reasons.flatMap((reason): Reasons => {
    if (reason._tag === "Interrupt") return interrupted === undefined ? [] : [["Fail", interrupted()]];
    return [reason._tag === "Fail" ? ["Fail", reason.error] : ["Die", reason.defect]];
  });
}

/** The reverse of {@linkcode reasonsOf}. */
export function causeOf(reasons: Reasons): Cause.Cause<unknown> {
  return Cause.fromReasons(
    reasons.map(([kind, value]) => kind === "Fail" ? Cause.makeFailReason(value) : Cause.makeDieReason(value)),
  );
}
