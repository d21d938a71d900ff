import { createPool } from "@spindle/executor/promises";
import { more } from "../../tasks/more.js";
import { tasks } from "../../tasks/squares.js";

const pool = createPool({ coreSize: 1 });

export async function GET() {
  const results = Promise.all([pool.run(tasks.square(12)), pool.run(more.viaSubtask(new URL("file:///ab")))]);
  return new Response(await results.then((all) => all.join(" "), ({ message }) => message));
}
