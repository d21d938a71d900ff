import { defineTasks, type Shared } from "@spindle/executor/task";
import { Board } from "./board.ts";
import { Point } from "./tasks.ts";

const copies = new WeakMap<object, string>();

export const sharing = defineTasks(import.meta, {
  /** Marks `id`, and gives the value at `key` with a name for the copy that it came from. */
  look({ id, table, key }: { id: number; table: Shared<Record<string, unknown>>; key: string }, context) {
    Board.of(context).enter(id);
    if (!copies.has(table.value)) copies.set(table.value, crypto.randomUUID());
    return { found: table.value[key], copy: copies.get(table.value)! };
  },
  add({ id, cell }: { id: number; cell: Int32Array }, context) {
    Board.of(context).enter(id);
    Atomics.add(cell, 0, 1);
  },
  sameBuffer: (
    [buffer, view]: [SharedArrayBuffer, DataView],
  ) => [view.buffer === buffer, view.byteOffset, view.byteLength],
  /** Gives the changes that did not throw. */
  // deno-lint-ignore no-explicit-any
  change({ value }: Shared<any>) {
    const changes = [
      () => value.list.sort(),
      () => value.list[0] = 0,
      () => value.added = 1,
      () => value.map.get("key").add(1),
      () => value.map.clear(),
      () => value.point.x++,
      () => value.when.setTime(0),
      () => value.doubles.sort(),
      () => value.url.pathname = "/other",
      () => value.url.searchParams.append("page", "2"),
      () => value.headers.set("accept", "none"),
    ];
    return changes.filter((change) => {
      try {
        return change(), true;
      } catch (error) {
        return !(error instanceof TypeError);
      }
    }).map(String);
  },
  dispose: (shared: Shared<unknown>) => shared[Symbol.dispose](),
}, { classes: [Point] });
