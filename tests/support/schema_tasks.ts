import { Schema } from "effect";
import { defineTasks } from "@spindle/executor/task";

export const Order = Schema.Struct({
  id: Schema.FiniteFromString,
  name: Schema.String.check(Schema.isMinLength(2)),
  lines: Schema.Array(Schema.Union([Schema.Literal("a"), Schema.Struct({ quantity: Schema.Int })])),
  note: Schema.String,
  range: Schema.Struct({ from: Schema.Number, to: Schema.Number }).check(
    Schema.makeFilter(({ from, to }) => from <= to || { path: ["to"], issue: "must not be before 'from'" }),
    Schema.makeFilter(({ from }) => from < 2 || { path: ["from"], issue: "too high" }, { message: "out of range" }),
  ),
});

export const schemas = defineTasks(import.meta, {
  decode: (input: unknown) => Schema.decodeUnknownEffect(Order)(input, { errors: "all" }),
  decodeSync: (input: unknown) => Schema.decodeUnknownSync(Order)(input, { errors: "all" }),
});
