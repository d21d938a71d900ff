import * as acorn from "acorn";
import MarkdownIt from "markdown-it";
import { z } from "zod";
import { defineTasks, type TaskSetOptions } from "@spindle/executor/task";

const markdown = new MarkdownIt();
const User = z.object({ name: z.string().min(2), tags: z.array(z.enum(["a", "b"])) });

export const handlers = {
  script: (source: string) => acorn.parse(source, { ecmaVersion: "latest", locations: true }),
  markdown: (text: string) => markdown.parse(text, {}),
  user: (input: unknown) => User.parse(input),
  maybeUser: (input: unknown) => User.safeParse(input),
};

/** Each set needs names of its own. */
function setOf(prefix: string, options?: TaskSetOptions<never>) {
  const named = Object.entries(handlers).map(([name, handler]) => [prefix + name, handler]);
  const tasks = defineTasks(import.meta, Object.fromEntries(named), options);
  return Object.fromEntries(Object.keys(handlers).map((name) => [name, tasks[prefix + name]]));
}

const Token = markdown.parse("a", {})[0].constructor;

export const byDefault = setOf("default ");
export const plain = setOf("plain ", { instances: "plain" });
export const listed = setOf("listed ", { classes: [acorn.Node, acorn.Position, acorn.SourceLocation, Token] });
