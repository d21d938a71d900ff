// Tasks that get in a pool's way. Those that take an id mark the test's board.
import { readFileSync } from "node:fs";
import process from "node:process";
import { setImmediate } from "node:timers";
import { inflateSync } from "node:zlib";
import { defineTasks, transfer } from "@spindle/executor/task";
import { Board } from "./board.ts";

export const trouble = defineTasks(import.meta, {
  /** Returns, and leaves behind code that blocks the thread from gate `id` until gate `id + 1`. */
  leaveBlock(id: number, context) {
    const board = Board.of(context);
    // A turn later, by when a thread with other tasks has offered the slot again.
    board.opened(id).then(() => setImmediate(() => (board.enter(id), board.block(id + 1))));
    return context.threadName;
  },
  /** Works until its gate opens, and leaves behind a loop that starts at the thread's next turn. */
  workThenBlock(id: number, context) {
    const board = Board.of(context);
    board.block(id);
    setImmediate(() => {
      board.enter(id);
      for (;;);
    });
  },
  leaveRejection: () => void Promise.reject(new Error("left behind")),
  /** Waits for its gate without ever looking at `signal` or `interrupted`. */
  async deaf(id: number, context) {
    Board.of(context).enter(id);
    await Board.of(context).opened(id);
    Board.of(context).exit(id);
  },
  async *deafStream(id: number, context) {
    Board.of(context).enter(id);
    yield await Board.of(context).opened(id);
  },
  retry(id: number, context) {
    Board.of(context).enter(id);
    for (;;) {
      try {
        (globalThis.Deno?.readTextFileSync ?? readFileSync)(new URL("./missing", import.meta.url));
      } catch { /* It is not there yet. */ }
    }
  },
  retryInNode(id: number, context) {
    Board.of(context).enter(id);
    for (;;) {
      try {
        id % 2 ? readFileSync(new URL("./missing", import.meta.url)) : inflateSync(new Uint8Array(9));
      } catch { /* It may work next time. */ }
    }
  },
  globals: () => ["require", "module", "exports", "__dirname", "__filename"].filter((name) => name in globalThis),
  /** Marks `id`, and says where it ran and what its input's last byte is. */
  markLarge({ id, bytes }: { id: number; bytes: Uint8Array }, context) {
    Board.of(context).enter(id);
    return [context.threadName, bytes.at(-1)] as const;
  },

  rows(count: number) {
    const rows = ReadableStream.from(Array(count).keys());
    return transfer({ rows }, [rows]);
  },
  sink() {
    const sink = new WritableStream();
    return transfer({ sink }, [sink]);
  },
  doubler() {
    const doubler = new TransformStream<number, number>({ transform: (n, out) => out.enqueue(2 * n) });
    return transfer({ doubler }, [doubler]);
  },
  async writeThen({ sink, then }: { sink: WritableStream<string>; then: "close" | "exit" }) {
    const writer = sink.getWriter();
    await writer.write("first");
    if (then === "exit") (globalThis.Deno ?? process).exit(1);
    await writer.close();
  },
  async readOneThenExit({ source }: { source: ReadableStream }) {
    await source.getReader().read();
    (globalThis.Deno ?? process).exit(1);
  },

  argv: () => process.argv,
  listenForSignals() {
    process.on("SIGTERM", () => {});
    globalThis.Deno?.addSignalListener("SIGTERM", () => {});
  },
});
