import { defineActor } from "@spindle/executor/task";

/** Stands for a database. */
const NOTES: Record<string, Array<string>> = {
  bakery: ["Order rye flour", "Repair the oven", "Order more boxes"],
  garage: ["Repair the lift", "Order winter tyres"],
};

/** The index can be built again from the database, so nobody need be told if it is lost. */
export const Tenant = defineActor(import.meta, "Tenant", (name: string) => {
  const index = new Map<string, Set<string>>();
  for (const note of Object.hasOwn(NOTES, name) ? NOTES[name] : []) {
    for (const word of note.toLowerCase().split(" ")) index.set(word, (index.get(word) ?? new Set()).add(note));
  }
  return { search: (word: string) => [...index.get(word.toLowerCase()) ?? []] };
}, { idle: "10 minutes", onLost: "reopen" });
