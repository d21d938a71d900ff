// A stream, and the check that no task runs in the middle of it.
import { defineTasks, type TaskContext } from "@spindle/executor/task";

/** Numbers a time in which `concurrency` stayed at 1. Absent while it is higher. */
export type Spell = number | undefined;

const open = new Set<{ spell: Spell }>();

export function checkAlone(spell: Spell, { threadName }: TaskContext) {
  const isWithin = spell !== undefined && threadName !== "caller" && [...open].some((it) => it.spell === spell);
  if (isWithin) throw new RangeError(`It ran in the middle of a stream, in spell ${spell}`);
}

export const feeding = defineTasks(import.meta, {
  *rows(stream: { count: number; spell: Spell }, context) {
    checkAlone(stream.spell, context);
    open.add(stream);
    try {
      for (let row = 0; row < stream.count; row++) yield row;
    } finally {
      open.delete(stream);
    }
  },
});
