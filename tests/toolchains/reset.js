import { createPool } from "@spindle/executor/promises";
import { expect, onTestFinished, test, vi } from "vitest";

test("a task module may be evaluated again", async () => {
  const pool = createPool({ coreSize: 1 }), first = await import("./tasks.js");
  onTestFinished(() => pool.close());
  expect(await pool.run(first.tasks.square(2))).toBe(4);
  vi.resetModules();
  const second = await import("./tasks.js");
  expect(second.tasks).not.toBe(first.tasks);
  expect(await pool.run(second.tasks.square(3))).toBe(9);
}, 30_000);
