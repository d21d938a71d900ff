// Runs the behavioural tests, with a browser's Worker in place of the default kind of thread.
import { Context, Effect, Layer } from "effect";
import { ThreadFactory } from "@spindle/executor";
import { listed } from "../../support/register.ts";
import { importByUrl } from "./modules.ts";

const query = new URLSearchParams(location.search), wanted = new RegExp(query.get("only") ?? "");
const { files, exceptions } = await (await fetch("/plan")).json() as Record<string, Array<string>>;
const post = (path: string, body: string) => fetch(path, { method: "POST", body });

addEventListener("error", ({ message }) => post("/log", `UNCAUGHT ${message}`));

const browser = () => ThreadFactory.browser({ worker: () => new Worker("./thread.js", { type: "module" }) });
const usual = Context.get(Effect.runSync(Effect.scoped(Layer.build(browser()))), ThreadFactory);
Object.assign(ThreadFactory, { stoppable: browser, defaultValue: () => usual });

for (const file of files) await importByUrl(`file:///tests/${file}_test.ts`);

const isLeftOut = (name: string) => exceptions.some((text) => name.includes(text));
const failures = exceptions.filter((text) => !listed.some(({ name }) => name.includes(text)))
  .map((text) => `No test is named like the exception "${text}"`);
const tests = listed.filter(({ name }) => wanted.test(name) && !isLeftOut(name));
for (const { name, fn } of tests) {
  const started = performance.now();
  await post("/log", name);
  try {
    await Promise.race([
      fn(),
      new Promise((_, reject) => setTimeout(reject, Number(query.get("millis") ?? 40_000), "It has hung")),
    ]);
  } catch (error) {
    failures.push(`${name}\n  ${String((error as Error)?.message ?? error).slice(0, 900)}`);
    await post("/log", `FAILED ${failures.at(-1)}`);
  }
  if (performance.now() - started > 2000) await post("/log", `SLOW ${Math.round(performance.now() - started)} ${name}`);
}
await post("/done", JSON.stringify({ ran: tests.length, leftOut: listed.length - tests.length, failures }));
