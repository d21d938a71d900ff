import process from "node:process";
import type { ThreadSettings } from "../channel/protocol.ts";
import { farId } from "../codec/shared_input.ts";
import { EFFECT_RUNNER_URL } from "../runner/effect_runner.ts";
import type { ThreadSpec } from "./thread.ts";

/** What a Worker or a child process is told at its start. */
export function settingsFor({ name, threadData, taskLimit, startTimeout }: ThreadSpec): ThreadSettings {
  return {
    name,
    threadData: threadData.toPort(),
    taskLimit,
    startTimeout,
    argv: process.argv,
    firstId: farId(),
    effectRunnerUrl: EFFECT_RUNNER_URL,
  };
}
