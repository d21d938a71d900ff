import { Tinypool } from "tinypool";

export { burn, double, echo, fail, price } from "../work.ts";

export function move(bytes: Uint8Array<ArrayBuffer>): unknown {
  return Tinypool.move(bytes);
}
