/**
 * Lets Effect's `SchemaError` cross threads. Its `issue` holds parts of the schema, which is code, so
 * it goes as plain data with the same paths and messages, which Effect's formatters read alike.
 */
import type { Issue } from "effect/SchemaIssue";

const ISSUE = "~effect/SchemaIssue/Issue";

type SchemaError = Error & { readonly issue: Issue; readonly constructor: new (issue: Issue) => Error };

/** The object to read an error's enumerable fields from. */
export function portableFields(error: Error): object {
  if (!("~effect/Schema/SchemaError" in error)) return error;
  const { issue, constructor } = error as unknown as SchemaError;
  if (Object.getPrototypeOf(issue) === Object.prototype) return error; // It has crossed before.
  // Asking the error's class for each message spares every thread the loading of Effect's formatter.
  return { ...error, issue: plain(issue, (leaf) => new constructor(leaf).message) };
}

function plain(issue: Issue, messageOf: (leaf: Issue) => string): object {
  const node = { [ISSUE]: ISSUE, annotations: undefined };
  if (issue._tag === "Encoding") return plain(issue.issue, messageOf);
  if (issue._tag === "Filter" && issue.filter.annotations?.message === undefined) {
    // The filter names places inside the value, each with a message of its own.
    if (issue.issue._tag === "Pointer" || issue.issue._tag === "Composite") return plain(issue.issue, messageOf);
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
