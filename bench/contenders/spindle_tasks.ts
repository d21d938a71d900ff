import { defineTasks, transfer } from "@spindle/executor/task";
import { burn, double, echo, fail, parse, pause, price, render } from "../work.ts";

const others = defineTasks(import.meta, {
  burn,
  double,
  echo,
  fail,
  pause,
  price,
  render,
  move: (bytes: Uint8Array) => transfer(bytes, [bytes.buffer]),
});

export const tasks = { ...others, ...defineTasks(import.meta, { parse }, { instances: "plain" }) };
