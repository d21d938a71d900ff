import { defineActor, defineTasks } from "@spindle/executor/task";

export const Counters = defineActor(import.meta, "Counters", () => {
  const instance = Math.random();
  let count = 0, isInCall = false;
  return {
    async add(tell: (step: number) => Promise<number>) {
      if (isInCall) throw new RangeError("Two calls overlap");
      isInCall = true;
      tell(0);
      await tell(1).finally(() => isInCall = false);
      setTimeout(() => tell(2));
      return { instance, count: ++count };
    },
  };
});

export const ranges = defineTasks(import.meta, { size: ([from, to]: [number, number]) => to - from });
