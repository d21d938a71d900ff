/** What handlers ask of the host. Questions are taken up one after another, and before their task's result is told. */
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import { Topic } from "../../channel/protocol.ts";
import { Decoder } from "../../codec/decode.ts";
import { retain } from "../../codec/encode.ts";
import type { Payload } from "../../codec/payload.ts";
import { NO_CLASSES } from "../../definition.ts";
import type { Actions } from "../../lifecycle/actions.ts";
import { mustGiveWay } from "../../platform/effect/fibers.ts";
import { nextTurn } from "../../platform/time/turns.ts";
import type { Job } from "../job.ts";

/** The event loop may have a turn after so many. */
const AT_A_TIME = 16;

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
  /** False if that job had settled when the question came, or has been interrupted since. */
  isInTime: boolean;
  readonly id: number;
  readonly topic: number;
  /** Its content is next. Reading that may run the job's codecs, and may throw. */
  readonly decoder: Decoder;
}

/** Answers questions, outside any decision. It must not throw. For a job with callbacks, it has the submitter's context. */
export interface Answerer {
  /** False if the question is about something else. */
  hear(question: Question): boolean;
  /** A job that has asked has settled, and its owner is about to be told. It may have been interrupted instead. */
  jobSettled?(job: Job, endedItself: boolean): void;
}

export class Questions {
  readonly #actions: Actions;
  readonly #clock: Clock.Clock;
  #answerers: ReadonlyArray<Answerer> = [];
  /** The jobs that have asked, and have not settled. */
  readonly #asking = new Set<Job>();
  #pending: Array<Question | (() => void)> = [];
  #next = 0;
  #isAnswering = false;

  constructor(actions: Actions, context: Context.Context<never>) {
    this.#clock = Context.get(context, Clock.Clock);
    this.#actions = actions;
  }

  /** Returns the way to remove it. */
  add(answerer: Answerer): () => void {
    this.#answerers = [...this.#answerers, answerer];
    return () => this.#answerers = this.#answerers.filter((other) => other !== answerer);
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
    for (const step of endedItself ? [] : this.#pending) {
      if (typeof step === "object" && step.job === job) step.isInTime = false;
    }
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
    this.#isAnswering = true;
    for (let isFirst = true; this.#next < this.#pending.length; isFirst = false) {
      if (!isFirst && mustGiveWay(this.#clock)) {
        [this.#pending, this.#next] = [this.#pending.slice(this.#next), 0];
        return nextTurn(() => (this.#isAnswering = false, this.#answerAll()));
      }
      const step = this.#pending[this.#next];
      if (typeof step === "function") (this.#next++, step());
      else {
        const asSubmitter = step.isInTime ? step.job!.asSubmitter : undefined;
        if (asSubmitter === undefined) this.#answerSome(step.job);
        else asSubmitter(() => this.#answerSome(step.job));
      }
    }
    [this.#pending, this.#next, this.#isAnswering] = [[], 0, false];
  };

  /** Answers those of one job that are next. To enter its submitter's context for each would take as long again. */
  #answerSome(job: Job | undefined): void {
    for (let left = AT_A_TIME; left > 0; left--) {
      const question = this.#pending[this.#next];
      if (typeof question !== "object" || question.job !== job) return;
      this.#next++;
      this.#answerers.some((answerer) => answerer.hear(question));
    }
  }
}
