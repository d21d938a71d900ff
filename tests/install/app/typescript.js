import { ThreadFactory } from "@spindle/executor";
import { createPool } from "@spindle/executor/promises";
import { typed } from "./typed_tasks.ts";

const pools = [ThreadFactory.stoppable(), ThreadFactory.process()].map((factory) =>
  createPool({ coreSize: 1, factory })
);
console.log((await Promise.all(pools.map((pool) => pool.run(typed.square(3))))).join(" "));
