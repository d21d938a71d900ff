import { pathToFileURL } from "node:url";
import { defineTasks } from "@spindle/executor/task";

export const more = defineTasks({ url: pathToFileURL("tasks/more.js").href }, {
  length: (url) => url.pathname.length,
  viaSubtask: (url, { subtask }) => subtask(more.length(url)),
});
