import { Tinypool } from "tinypool";

export { burn, double, echo, fail, parse, price, render } from "../work.ts";

export function move(bytes: Uint8Array<ArrayBuffer>): unknown {
  return Tinypool.move(bytes);
}
