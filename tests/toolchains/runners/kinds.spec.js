import { createPool, ThreadFactory } from "@spindle/executor/promises";
import { tasks } from "./echo.js";

test.each(["stoppable", "process", "inline"])("values and errors are of the test's realm (%s)", async (kind) => {
  const pool = createPool({ coreSize: 1, factory: ThreadFactory[kind]() });
  const value = { list: [1], map: new Map([[1, new Date(0)]]), bytes: new Uint8Array(2), url: new URL("file:///a") };
  try {
    expect(await pool.run(tasks.echo(value))).toStrictEqual(value);
    expect(await pool.run(tasks.echo(await new Response(`{"a":[1]}`).json()))).toStrictEqual({ a: [1] });
    await expect(pool.run(tasks.fail())).rejects.toThrow(TypeError);
  } finally {
    await pool.close();
  }
}, 30_000);
