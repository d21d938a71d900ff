import { defineTasks, transfer } from "@spindle/executor/task";
import { burn, double, echo, price } from "../work.ts";

export const tasks = defineTasks(import.meta, {
  burn,
  double,
  echo,
  price,
  move: (bytes: Uint8Array) => transfer(bytes, [bytes.buffer]),
});
