import { Piscina } from "piscina";

export { burn, double, echo, fail, pause, price } from "../work.ts";

export function move(bytes: Uint8Array<ArrayBuffer>): unknown {
  return Piscina.move(bytes);
}
