import { assertEquals } from "@std/assert";
import { finished, IMPORT_MAP, spawnDeno } from "./support/process.ts";

Deno.test("right programs compile, and wrong ones do not", async () => {
  assertEquals(await finished(spawnDeno(["check", "--quiet", ...IMPORT_MAP, "tests/types.ts"])), {
    code: 0,
    stdout: "",
    stderr: "",
  });
});
