// A thread of the exploration. It plays its part of each race that it is sent.
import { parentPort } from "node:worker_threads";
import { RACES } from "./races.ts";
import { Stepper } from "./stepper.ts";

parentPort!.on("message", ({ me, control, name, memory, isBroken }) => {
  const stepper = new Stepper(control, me);
  stepper.awaitTurn();
  try {
    stepper.control(isBroken, () => RACES[name].thread(stepper, memory));
  } catch { /* The thread dies where it stands. */ }
  stepper.quit();
});
parentPort!.postMessage("listening");
