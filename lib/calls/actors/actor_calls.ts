/** Makes an actor's call an ordinary job: one with an affinity, and with a resident that its thread keeps. */
import type * as Duration from "effect/Duration";
import { Topic } from "../../channel/protocol.ts";
import { encode } from "../../codec/encode.ts";
import { type Definition, NO_CLASSES } from "../../definition.ts";
import { ActorLost } from "../../errors.ts";
import type { AnyTask } from "../../lifecycle/input.ts";
import type { Answerer } from "../../pool/context/questions.ts";
import type { Executor } from "../../pool/executor.ts";
import type { JobSubmission, Resident } from "../../pool/job.ts";
import { Validator } from "../../validate.ts";
import { bucketOf } from "../buckets.ts";

const check = new Validator("call an actor");

/** One actor. Its name and its error are seldom needed, and so are made only then. */
class Actor implements Resident {
  readonly #definition: Definition;
  readonly #key: string | number;
  #name: string | undefined;

  constructor(definition: Definition, key: string | number) {
    this.#definition = definition;
    this.#key = key;
  }

  get name(): string {
    return this.#name ??= `${this.#label} ${this.#definition.url}`;
  }

  get lostWith(): Resident["lostWith"] {
    if (this.#definition.actor!.onLost === "reopen") return undefined;
    return (thread) => {
      const message = `Actor ${this.#label} lost its state with thread ${JSON.stringify(thread)}, so this call did ` +
        "not run. The next call opens it anew";
      return new ActorLost({ message });
    };
  }

  get #label(): string {
    return `${this.#definition.member!.of}(${JSON.stringify(this.#key)})`;
  }
}

/** Answers a thread that is about to close its idle actors, and cannot see the calls that wait for them. */
export function idleChecks(pool: Executor): Answerer {
  return {
    hear({ topic, sender, id }): boolean {
      if (topic !== Topic.Wanted) return false;
      const wanted = pool.wantedResidents(sender.name);
      sender.thread?.reply(id, encode(wanted, NO_CLASSES));
      return true;
    },
  };
}

/** The submission for a call of an actor. Throws `InvalidConfig`. */
export function forActor(submission: JobSubmission, definition: Definition, task: AnyTask): JobSubmission {
  const { options, context, call, flags, span, bucket } = submission, { key } = task.input as { key: string | number };
  if (bucket !== undefined) check.refuse("affinity", "be left out, as the actor's key is that", options.affinity);
  definition.member!.idleMillis ??= check.millis("idle", definition.actor!.idle as Duration.Input);
  return {
    options,
    context,
    call,
    flags,
    span,
    bucket: bucketOf(key),
    resident: new Actor(definition, key),
    onSettled: undefined,
  };
}
