import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { Topic } from "../../channel/protocol.ts";
import { InvalidConfig } from "../../errors.ts";
import { IS_BROWSER } from "../../platform/process.ts";
import { now } from "../../platform/time/clock.ts";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import type { Question } from "../../pool/context/questions.ts";
import type { PoolEvent } from "../../pool/types.ts";
import { validated, Validator } from "../../validate.ts";
import { Timeline } from "./timeline.ts";
import type { PoolView, Profile } from "./view.ts";

/** A thread's profile grows by about a megabyte a minute. */
const LONGEST_MILLIS = 300_000;
/** A thread answers between tasks. One that has not by then is left out. */
const ANSWER_MILLIS = 1000;
/** The gap between samples of the queue grows with the time so far, since a profile may end early with its pool. */
const GAP_SHARE = 0.01, SHORTEST_GAP_MILLIS = 5;

let profiles = 0;

/** Watches a pool for a while in real time, or until it has terminated. */
export function profile(pool: PoolView, duration: Duration.Input): Effect.Effect<Profile, InvalidConfig> {
  return Effect.flatMap(validated(() => checked(pool, duration)), (millis) =>
    Effect.callback<Profile>((resume) => {
      const recording = new Recording(pool, millis, (result) => resume(Effect.succeed(result)));
      return Effect.sync(() => recording.abandon());
    }));
}

function checked({ parts }: PoolView, duration: Duration.Input): number {
  const check = new Validator("profile"), millis = check.millis("duration", duration);
  if (millis > LONGEST_MILLIS) check.refuse("duration", "be at most 5 minutes", duration);
  const permission = globalThis.Deno?.permissions?.querySync({ name: "sys", kind: "inspector" as never });
  if (parts.threads.isParallel && permission !== undefined && permission.state !== "granted") {
    // The flag does not take "inspector" as its value.
    throw new InvalidConfig({
      message: "Cannot profile as Deno was started without --allow-sys, which its inspector needs",
    });
  }
  return millis;
}

class Recording {
  readonly #pool: PoolView;
  readonly #id = ++profiles;
  readonly #timeline: Timeline;
  readonly #threads: Array<[name: string, profile: object]> = [];
  /** The threads that have been told to start, and have not answered. */
  readonly #asked = new Set<string>();
  readonly #stopListening: Array<Cancel>;
  readonly #stopRecording: Cancel;
  readonly #done: (profile: Profile) => void;
  #events: Array<object> | undefined;
  #cancelTimer: Cancel | undefined;

  constructor(pool: PoolView, millis: number, done: (profile: Profile) => void) {
    const { telemetry, settings } = pool.parts;
    pool.refresh();
    this.#pool = pool;
    this.#done = done;
    this.#timeline = new Timeline(settings.name, now());
    this.#stopRecording = telemetry.onRunEnd(this.#timeline.add);
    this.#stopListening = [telemetry.subscribe(this.#onEvent), pool.answerWith({ hear: this.#hear })];
    for (const name of pool.threads().keys()) this.#start(name);
    this.#sample(now(), now() + millis);
  }

  abandon(): void {
    if (this.#events === undefined) this.#stop();
    this.#release();
  }

  /** Inline, the threads are the host, which has its own profiler. A browser has its developer tools. */
  #start(name: string): void {
    const thread = this.#pool.parts.threads.isParallel && !IS_BROWSER ? this.#pool.threads().get(name) : undefined;
    thread?.signal({ type: "startProfile", id: this.#id });
    if (thread !== undefined) this.#asked.add(name);
  }

  #sample(start: number, end: number): void {
    const { queueSize, state } = this.#pool.stats(), time = now();
    if (this.#events !== undefined) return;
    this.#timeline.noteQueue(time, queueSize);
    if (time < end && state !== "TERMINATED") {
      const gap = Math.max(SHORTEST_GAP_MILLIS, (time - start) * GAP_SHARE);
      this.#cancelTimer = realTimer(Math.min(gap, end - time), () => this.#sample(start, end));
    } else {
      this.#stop();
      this.#cancelTimer = realTimer(ANSWER_MILLIS, () => this.#finish());
      if (this.#asked.size === 0) this.#finish();
    }
  }

  #stop(): void {
    const unfinished = this.#pool.running(), threads = this.#pool.threads();
    this.#stopRecording();
    this.#events = this.#timeline.events(unfinished, threads.keys());
    for (const name of this.#asked) threads.get(name)?.signal({ type: "stopProfile", id: this.#id });
  }

  readonly #onEvent = (event: PoolEvent): void => {
    if (event._tag === "StateChanged" || event._tag === "SlowTask") return;
    if (event._tag !== "ThreadStarted") this.#expectNoMore(event.thread);
    else if (this.#events === undefined) this.#start(event.thread);
  };

  readonly #hear = ({ topic, id, sender, decoder }: Question): boolean => {
    if (topic !== Topic.Profile || id !== this.#id) return false;
    const content = decoder.outermost() as string | { error: string };
    if (typeof content === "string") this.#threads.push([sender.name, JSON.parse(content)]);
    else {this.#pool.parts.telemetry.log(
        Effect.logWarning(`Cannot profile thread ${JSON.stringify(sender.name)}: ${content.error}`),
      );}
    this.#expectNoMore(sender.name);
    return true;
  };

  #expectNoMore(thread: string): void {
    if (this.#asked.delete(thread) && this.#asked.size === 0 && this.#events !== undefined) this.#finish();
  }

  #finish(): void {
    this.#release();
    this.#done({ timeline: { traceEvents: this.#events! }, threads: Object.fromEntries(this.#threads) });
  }

  #release(): void {
    this.#cancelTimer?.();
    for (const stop of this.#stopListening) stop();
  }
}
