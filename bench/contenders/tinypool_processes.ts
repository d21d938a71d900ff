import type { Contender } from "./contender.ts";
import * as tinypool from "./tinypool.ts";

export const open = (processes: number, ahead: number): Contender => tinypool.open(processes, ahead, "child_process");
