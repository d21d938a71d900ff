import { Piscina } from "piscina";

export { burn, double, echo, fail, parse, pause, price, render } from "../work.ts";

export function move(bytes: Uint8Array<ArrayBuffer>): unknown {
  return Piscina.move(bytes);
}
