import { defineTasks, transfer } from "@spindle/executor/task";
import { burn, double, echo, fail, pause, price } from "../work.ts";

export const tasks = defineTasks(import.meta, {
  burn,
  double,
  echo,
  fail,
  pause,
  price,
  move: (bytes: Uint8Array) => transfer(bytes, [bytes.buffer]),
});
