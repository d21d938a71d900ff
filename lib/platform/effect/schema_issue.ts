/**
 * Lets Effect's `SchemaError` cross threads. Its `issue` holds parts of the schema, which is code, so
 * it goes as plain data with the same paths and messages, which Effect's formatters read alike.
 */
import type { Issue } from "effect/SchemaIssue";
import { EffectId, isOfEffect } from "./effect_ids.ts";

/** The object to read an error's enumerable fields from. */
export function portableFields(error: Error): object {
  if (!isOfEffect("SchemaError", error)) return error;
  const { issue } = error as unknown as { readonly issue: Issue };
  if (Object.getPrototypeOf(issue) === Object.prototype) return error; // It has crossed before.
  // Asking the error's getter for each message spares every thread the loading of Effect's formatter.
  return { ...error, issue: plain(issue, (leaf) => Reflect.get(error, "message", { issue: leaf })) };
}

function plain(issue: Issue, messageOf: (leaf: Issue) => string): object {
  const node = { [EffectId.SchemaIssue]: EffectId.SchemaIssue, annotations: undefined };
  if (issue._tag === "Encoding") return plain(issue.issue, messageOf);
  if (issue._tag === "Filter" && (issue.issue._tag === "Pointer" || issue.issue._tag === "Composite")) {
    // The filter names places inside the value, and may have a message that stands for theirs.
    const filter = { _tag: "Filter", annotations: { message: issue.filter.annotations?.message } };
    return { ...node, _tag: "Filter", filter, issue: plain(issue.issue, messageOf) };
  }
  if (issue._tag === "Pointer") {
    const path = issue.path.map((key) => typeof key === "symbol" ? String(key) : key);
    return { ...node, _tag: "Pointer", path, issue: plain(issue.issue, messageOf) };
  }
  if ((issue._tag === "Composite" || issue._tag === "AnyOf") && issue.issues.length > 0) {
    return { ...node, _tag: "Composite", issues: issue.issues.map((inner) => plain(inner, messageOf)) };
  }
  return { ...node, _tag: "InvalidValue", annotations: { message: messageOf(issue) } };
}
