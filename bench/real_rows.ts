/** Real work on real files: this project's manual, and the modules of the `effect` package. */
import { readdirSync, readFileSync } from "node:fs";
import type { Row } from "./rows.ts";
import { libraries } from "./work.ts";

const MOST_FILES = 64, MOST_CHARACTERS = 100_000;

/** Files are read at the row's first use. `mark` gives something that checks a result. */
function overFiles<T>(label: string, task: "render" | "parse", target: number, folder: URL, mark: (it: T) => unknown) {
  const suffix = task === "render" ? ".md" : ".js";
  let texts: Array<string>, expected: Array<unknown>;
  return {
    label,
    task,
    target,
    mode: "many",
    inFlight: 16,
    async prepare() {
      const names = readdirSync(folder).filter((name) => name.endsWith(suffix));
      texts = names.sort().map((name) => readFileSync(new URL(name, folder), "utf8"))
        .filter((text) => text.length <= MOST_CHARACTERS).slice(0, MOST_FILES);
      const work = (await libraries())[task];
      expected = texts.map((text) => mark(work(text) as T));
      return texts.length;
    },
    input: (i) => texts[i % texts.length],
    isRight: (result, i) => mark(result) === expected[i % texts.length],
  } satisfies Row;
}

export const REAL_ROWS: Record<string, Row> = {
  markdown: overFiles(
    "Markdown files rendered with markdown-it",
    "render",
    1,
    new URL("../docs/", import.meta.url),
    (html: string) => html.length,
  ),
  trees: overFiles(
    "JavaScript files parsed with acorn, as trees",
    "parse",
    2,
    new URL("./", import.meta.resolve("effect")),
    ({ body }: { body: Array<{ type: string; end: number }> }) => `${body.length} ${body.at(-1)?.end}`,
  ),
};
