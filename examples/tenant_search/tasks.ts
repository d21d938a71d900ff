import { defineTasks } from "@spindle/executor/task";

/** Stands for a database. */
const NOTES: Record<string, Array<string>> = {
  bakery: ["Order rye flour", "Repair the oven", "Order more boxes"],
  garage: ["Repair the lift", "Order winter tyres"],
};

/** The indexes of this thread's tenants. A thread can be replaced, so each is built whenever it is missing. */
const indexes = new Map<string, Map<string, Set<string>>>();

function buildIndex(tenant: string): Map<string, Set<string>> {
  const index = new Map<string, Set<string>>();
  for (const note of Object.hasOwn(NOTES, tenant) ? NOTES[tenant] : []) {
    for (const word of note.toLowerCase().split(" ")) index.set(word, (index.get(word) ?? new Set()).add(note));
  }
  return index;
}

export const tasks = defineTasks(import.meta, {
  search({ tenant, word }: { tenant: string; word: string }) {
    const wasBuilt = indexes.has(tenant);
    if (!wasBuilt) indexes.set(tenant, buildIndex(tenant));
    return { notes: [...indexes.get(tenant)!.get(word.toLowerCase()) ?? []], wasBuilt };
  },
});
