import { defineTasks } from "@spindle/executor/task";

export const probes = defineTasks(import.meta, {
  printLater: (text: string) => new Promise((resolve) => setTimeout(resolve, 50)).then(() => console.log(text)),
  permission: (name: "env") => Deno.permissions.querySync({ name }).state,
});
