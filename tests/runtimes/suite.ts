// Node or Bun runs this, in a copy of tests/ beside the installed tarball. An argument picks tests by their names.
import process from "node:process";
import { listed } from "../support/register.ts";
import { EXCEPTIONS, FILES } from "./exceptions.ts";

for (const file of FILES) await import(`../${file}_test.ts`);

const exceptions = EXCEPTIONS["Bun" in globalThis ? "bun" : "node"], wanted = new RegExp(process.argv[2] ?? "");
const failures = exceptions.filter((text) => !listed.some(({ name }) => name.includes(text)))
  .map((text) => `No test is named like the exception "${text}"`);
const tests = listed.filter(({ name }) => wanted.test(name) && !exceptions.some((text) => name.includes(text)));
for (const { name, fn } of tests) {
  console.log(name);
  try {
    await fn();
  } catch (error) {
    failures.push(`${name}\n${(error as Error)?.stack ?? error}`);
  }
}
for (const failure of failures) console.error(`FAILED ${failure}`);
console.log(`${tests.length} tests, ${failures.length} failures, ${listed.length - tests.length} left out`);
process.exit(failures.length === 0 ? 0 : 1);
