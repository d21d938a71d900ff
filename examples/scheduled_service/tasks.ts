import { defineTasks } from "@spindle/executor/task";

export const tasks = defineTasks(import.meta, {
  async sample(): Promise<void> {
    console.log("sample started");
    await new Promise((resolve) => setTimeout(resolve, 300));
    console.log("sample finished");
  },
  report(due: Date): void {
    console.log(`report for ${due.toISOString()}`);
  },
});
