// Runs a task on two threads, saves a file that its module imports, and runs it again.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import process from "node:process";
import { createServer } from "vite";
import { createPool } from "@spindle/executor/promises";

const save = (version) => writeFileSync("lib/version.js", `export const version = ${version};`);
save(1);
const server = { middlewareMode: true, ws: false }, resolve = { alias: { "@": process.cwd() } };
const vite = await createServer({ server, resolve, logLevel: "silent" }), pool = createPool({ coreSize: 2 });
const load = () => vite.ssrLoadModule(`/${process.argv[2]}.js`);
try {
  const { tasks } = await load();
  console.log(...await pool.broadcast(tasks.version()));
  const noticed = once(vite.watcher, "change");
  save(2);
  await noticed;
  let again;
  while ((again = await load()).tasks === tasks) await new Promise((resolve) => setTimeout(resolve));
  console.log(...await pool.broadcast(again.tasks.version()));
} catch ({ message }) {
  console.log(message);
}
await Promise.all([vite.close(), pool.close()]);
