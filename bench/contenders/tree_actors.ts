/** A parsed file, which stays in its thread and answers questions. */
import { readFileSync } from "node:fs";
import { defineActor } from "@spindle/executor/task";
import { parse } from "../libraries.ts";

function countOf(node: unknown, type: string): number {
  if (typeof node !== "object" || node === null) return 0;
  let count = (node as { type?: string }).type === type ? 1 : 0;
  for (const key in node) count += countOf(node[key as never], type);
  return count;
}

export function openTree(path: string): { count(type: string): number } {
  const tree = parse(readFileSync(path, "utf8"));
  return { count: (type) => countOf(tree, type) };
}

export const Trees = defineActor(import.meta, "Trees", openTree);
