/** Real work, done by libraries. */
import * as acorn from "acorn";
import MarkdownIt from "markdown-it";

const markdown = new MarkdownIt();

export const render = (text: string): string => markdown.render(text);
export const parse = (source: string): acorn.Program =>
  acorn.parse(source, { ecmaVersion: "latest", sourceType: "module" });
