/** What handlers ask of the host. Questions are taken up one after another, and before their task's result is told. */
import { Topic } from "../../channel/protocol.ts";
import { Decoder } from "../../codec/decode.ts";
import { retain } from "../../codec/encode.ts";
import type { Payload } from "../../codec/payload.ts";
import { NO_CLASSES } from "../../definition.ts";
import type { Actions } from "../../lifecycle/actions.ts";
import type { Job } from "../job.ts";

/** The thread that a message is from. */
export interface Sender {
  readonly name: string;
  /** The number of a question is negated if the answer is a failure. */
  readonly thread: { reply(id: number, answer: Payload): void } | undefined;
}

/** One question. */
export interface Question {
  readonly sender: Sender;
  /** The job that was submitted, even if a subtask of it has asked. Absent if the slot had none. */
  readonly job: Job | undefined;
  /** False if that job had settled when the question came. */
  readonly isInTime: boolean;
  readonly id: number;
  readonly topic: number;
  /** Its content is next. Reading that may run the job's codecs, and may throw. */
  readonly decoder: Decoder;
}

/** Answers questions, outside any decision. It must not throw. */
export interface Answerer {
  /** False if the question is about something else. */
  hear(question: Question): boolean;
  /** A job that has asked has settled, and its owner is about to be told. It may have been interrupted instead. */
  jobSettled?(job: Job, endedItself: boolean): void;
}

export class Questions {
  readonly #actions: Actions;
  readonly #answerers: Array<Answerer> = [];
  /** The jobs that have asked, and have not settled. */
  readonly #asking = new Set<Job>();
  #pending: Array<Question | (() => void)> = [];
  #next = 0;
  #isAnswering = false;

  constructor(actions: Actions) {
    this.#actions = actions;
  }

  add(answerer: Answerer): void {
    this.#answerers.push(answerer);
  }

  hear(job: Job | undefined, sender: Sender, payload: Payload): void {
    const decoder = new Decoder(retain(payload), job?.definition.set.classes ?? NO_CLASSES);
    const id = decoder.value() as number, topic = decoder.value() as number, isInTime = job?.isSettled === false;
    if (isInTime && topic !== Topic.Config) this.#asking.add(job!);
    this.#enqueue({ sender, job, isInTime, id, topic, decoder });
  }

  /** For a job that has settled. True if it has asked, and so its owner will be told from here. */
  announce(job: Job, endedItself: boolean): boolean {
    if (this.#asking.size === 0 || !this.#asking.delete(job)) return false;
    this.#enqueue(() => {
      for (const answerer of this.#answerers) answerer.jobSettled?.(job, endedItself);
      this.#actions.later(job);
    });
    return true;
  }

  #enqueue(step: Question | (() => void)): void {
    this.#pending.push(step);
    if (this.#pending.length === this.#next + 1 || typeof step === "function") this.#actions.later(this.#answerAll);
  }

  /** An answer may call the pool, which then reads further questions. Those wait for their turn. */
  readonly #answerAll = (): void => {
    if (this.#isAnswering) return;
    while (this.#next < this.#pending.length) {
      const step = this.#pending[this.#next++];
      this.#isAnswering = true;
      if (typeof step === "function") step();
      else this.#answerers.some((answerer) => answerer.hear(step));
    }
    [this.#pending, this.#next, this.#isAnswering] = [[], 0, false];
  };
}
