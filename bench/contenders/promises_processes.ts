import { ThreadFactory } from "@spindle/executor";
import type { Contender } from "./contender.ts";
import * as promises from "./promises.ts";

export const open = (processes: number): Contender => promises.open(processes, 1, ThreadFactory.process());
