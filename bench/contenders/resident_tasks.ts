/** Spindle's side of the rows on callbacks, actors and loops. */
import { type Callback, defineActor, defineTasks } from "@spindle/executor/task";
import { liveBytes } from "../measure.ts";
import { askMany, price, sumOfSteps } from "../work.ts";

export const residents = defineTasks(import.meta, {
  price,
  liveBytes,
  askMany: ({ ask, count, inFlight }: { ask: Callback<[number], number>; count: number; inFlight: number }) =>
    askMany(ask, count, inFlight),
  progress({ tell, count }: { tell: Callback<[number]>; count: number }) {
    for (let i = 0; i < count; i++) tell(i);
  },
  steps: ({ from, to, shape }: { from: number; to: number; shape: string }) => sumOfSteps(from, to, shape),
  sum: ({ xs, from, to }: { xs: Float64Array; from: number; to: number }) =>
    xs.subarray(from, to).reduce((a, b) => a + b, 0),
});

export const Shop = defineActor(import.meta, "Shop", (_key: number) => ({ price }));
