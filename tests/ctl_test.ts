import { assertEquals } from "@std/assert";
import { Ctl, type CtlEvent, RUN_STATES, transition } from "../lib/lifecycle/ctl.ts";

const EVENTS: Array<CtlEvent> = ["shutdown", "stop", "tidy", "terminate", "addWorker", "removeWorker"];

Deno.test("the ctl has these edges and no others", () => {
  const edges = RUN_STATES.flatMap((state) =>
    [0, 2].flatMap((workers) =>
      EVENTS.flatMap((event) => {
        // No thread is left from TIDYING on.
        if (workers > 0 && (state === "TIDYING" || state === "TERMINATED")) return [];
        const next = transition(Object.freeze({ state, workers }), event);
        return next === undefined ? [] : [`${state} ${workers} ${event} ${next.state} ${next.workers}`];
      })
    )
  );
  assertEquals(edges, [
    "RUNNING 0 shutdown SHUTDOWN 0",
    "RUNNING 0 stop STOP 0",
    "RUNNING 0 addWorker RUNNING 1",
    "RUNNING 2 shutdown SHUTDOWN 2",
    "RUNNING 2 stop STOP 2",
    "RUNNING 2 addWorker RUNNING 3",
    "RUNNING 2 removeWorker RUNNING 1",
    "SHUTDOWN 0 stop STOP 0",
    "SHUTDOWN 0 tidy TIDYING 0",
    "SHUTDOWN 0 addWorker SHUTDOWN 1",
    "SHUTDOWN 2 stop STOP 2",
    "SHUTDOWN 2 addWorker SHUTDOWN 3",
    "SHUTDOWN 2 removeWorker SHUTDOWN 1",
    "STOP 0 tidy TIDYING 0",
    "STOP 2 removeWorker STOP 1",
    "TIDYING 0 terminate TERMINATED 0",
  ]);
});

Deno.test("an event that is refused changes nothing", () => {
  const ctl = new Ctl(), events: Array<CtlEvent> = ["addWorker", "stop", "shutdown", "tidy", "removeWorker", "tidy"];
  assertEquals(events.map((event) => [ctl.apply(event), ctl.state, ctl.workers]), [
    [true, "RUNNING", 1],
    [true, "STOP", 1],
    [false, "STOP", 1],
    [false, "STOP", 1],
    [true, "STOP", 0],
    [true, "TIDYING", 0],
  ]);
});
