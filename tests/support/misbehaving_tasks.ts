// A task module that loads cleanly on the host. In a thread it does what its URL's query says.
import { statSync } from "node:fs";
import { stat } from "node:fs/promises";
import process from "node:process";
import { defineTasks } from "@spindle/executor/task";
import { Board } from "../support/board.ts";

const query = new URL(import.meta.url).searchParams;

if (!("isTestHost" in globalThis)) {
  const how = query.get("how");
  if (how === "throw") throw new RangeError("broken on load");
  if (how === "syntax") await import(`data:text/javascript,let let`);
  if (how === "exit") (globalThis.Deno ?? process).exit(1);
  if (how === "needsFile") statSync(query.get("file")!);
  if (how === "hang") await new Promise(() => {});
  if (how === "await") { while (!await stat(query.get("file")!).catch(() => false)); }
}

export const tasks = "isTestHost" in globalThis || query.get("how") !== "undefined"
  ? defineTasks(import.meta, {
    double: (n: number) => n * 2,
    gated: (id: number, context) => {
      const board = Board.of(context);
      board.enter(id);
      board.block(id, context.interrupted);
      board.exit(id);
    },
  })
  : undefined!;
