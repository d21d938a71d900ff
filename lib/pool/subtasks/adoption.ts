/** Makes jobs of the subtasks that leave their threads, and follows what threads say of them. Only within a decision. */
import { Kind, MAX_SUBTASK_DEPTH, type Message, type Subtask } from "../../channel/protocol.ts";
import { decode } from "../../codec/decode.ts";
import { NO_CLASSES } from "../../definition.ts";
import { cancelled } from "../../lifecycle/future.ts";
import { exitOf } from "../../runner/exit.ts";
import type { Job } from "../job.ts";
import { abort, type EarlyExit, settle } from "../outcomes.ts";
import type { Parts } from "../parts.ts";
import type { Worker } from "../worker.ts";
import { originOf, rootOf } from "./subtasks.ts";

export function adopt({ subtasks, sharedInputs, workers }: Parts, worker: Worker, subtask: Subtask): Job {
  const parent = worker.slot(subtask.slot).job!, job = subtasks.adopt(worker, parent, subtask);
  sharedInputs.hold(job);
  job.submit(parent.order, parent.submittedAt);
  workers.introduce(job.definition);
  return job;
}

/** Acts on what a job's run says of its subtasks. False if the message is about something else. */
export function hearOfSubtasks(parts: Parts, job: Job, { kind, payload }: Message): boolean {
  if (kind !== Kind.SubtaskCount && kind !== Kind.TooDeep && kind !== Kind.Withdrawn) return false;
  const content = decode(payload, NO_CLASSES) as never;
  if (kind === Kind.SubtaskCount) parts.telemetry.count("subtasks", content);
  else if (kind === Kind.TooDeep) abort(parts, rootOf(job), tooDeep(content), "failed");
  else {
    const child = parts.subtasks.child(job, content);
    if (child !== undefined) abort(parts, child, cancelled, "cancelled");
  }
  return true;
}

/** The same for what a thread says of those that other threads could run. */
export function hearOfStealing(parts: Parts, worker: Worker, report: Message): void {
  const inlet = worker.thread!.subtasks!;
  if (report.kind === Kind.Hungry) inlet.setHungry(true);
  else if (report.kind === Kind.Forked) {
    inlet.markJustForked();
    parts.subtasks.addSource(worker);
  } else if (report.kind === Kind.Spilled) {
    const job = adopt(parts, worker, inlet.spilled(report));
    if (originOf(job).parent.isInterrupted) settle(parts, job, cancelled(), "cancelled");
    else parts.subtasks.offer(job);
  }
}

/** Notes that a worker has run a subtask, in so many milliseconds. */
export function noteSubtaskEnd({ telemetry, stolen }: Parts, worker: Worker, job: Job, millis: number): void {
  const origin = originOf(job);
  if (origin.worker === worker) return;
  telemetry.count("steals");
  stolen.noteTime(worker, origin.root, millis);
}

function tooDeep(name: string): EarlyExit {
  const subtask = JSON.stringify(name);
  const cause = new RangeError(`Cannot start subtask ${subtask} as subtasks may be at most ${MAX_SUBTASK_DEPTH} deep`);
  return (job) => exitOf(job.definition.name, Kind.Threw, cause);
}
