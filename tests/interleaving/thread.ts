// A thread of the exploration: the channel's real thread end, around tasks that only keep a record.
import { parentPort } from "node:worker_threads";
import { decode } from "../../lib/codec/decode.ts";
import { encode } from "../../lib/codec/encode.ts";
import { Kind } from "../../lib/channel/protocol.ts";
import { ThreadEnd } from "../../lib/channel/thread_end.ts";
import { NO_CLASSES } from "../../lib/definition.ts";
import type { Assignment } from "./explore.ts";
import { Stepper } from "./stepper.ts";

parentPort!.on("message", ({ me, control, connection, record, mutation, crashAt }: Assignment) => {
  const stepper = new Stepper(control, me), end = new ThreadEnd(connection);
  stepper.onStep = () => {
    if (crashAt-- === 0 || record.finished[0]) throw new Error("stop");
  };
  function serve() {
    for (let next = "parked"; next !== "condemned";) {
      if (next === "parked") {
        while (!end.mailbox.posted) stepper.step(true);
        end.take();
      }
      const id = decode(end.payload, NO_CLASSES) as number;
      const accepted = end.mailbox.accept();
      if (!accepted || end.mailbox.interrupted) {
        next = end.finish({ kind: Kind.Interrupted, payload: encode(id, NO_CLASSES) }, 0, 0, accepted);
        continue;
      }
      end.mailbox.begin();
      record.runs[id]++;
      record.inside[me] = id;
      for (let polls = stepper.below(4); polls > 0; polls--) if (end.mailbox.interrupted) record.interrupted[id] = 1;
      record.inside[me] = -1;
      next = end.finish({ kind: Kind.Value, payload: encode(id, NO_CLASSES) }, 0, 0, true);
    }
  }
  stepper.awaitTurn();
  try {
    stepper.control(mutation, serve);
  } catch { /* The thread dies where it stands. */ }
  stepper.quit();
});
parentPort!.postMessage("listening");
