/** Turns the ways in which a task can end into messages. None of these throws. */
import type { Reasons } from "../codec/cause.ts";
import { encode, encodeThrown, nothing } from "../codec/encode.ts";
import type { Payload } from "../codec/payload.ts";
import { type Fault, Kind, type Message, type PoolFault } from "../channel/protocol.ts";
import { Uncloneable } from "../codec/refusal.ts";
import { callbacks, type Classes, NO_CLASSES } from "../definition.ts";
import { isKey } from "../platform/crypto_key.ts";
import { isError } from "../platform/realms.ts";
import { addFrame } from "../platform/stacks.ts";

/** How a task ends, now or later. */
export type Outcome = Message | Promise<Message>;

/** Calls a function as if it were the handler. Only the last step of a streaming task is read as a stream. */
export type TakeStep = (step: () => unknown, isLast: boolean) => Outcome;

/** What one of the library's own handlers returns, to run several functions in one task. */
export class InSteps {
  readonly run: (take: TakeStep) => Outcome;

  constructor(run: InSteps["run"]) {
    this.run = run;
  }
}

/** The outcome of a task that was interrupted before it had another. */
export function interrupted(): Message {
  return { kind: Kind.Interrupted, payload: nothing() };
}

/** Encodes a value for the host, moving what `transfer` marked. Throws `Uncloneable`. */
export function outgoing(value: unknown, classes: Classes): Payload {
  const payload = encode(value, classes);
  payload.own();
  return payload;
}

/** The outcome of a handler that returned, or one element of a stream. Either becomes a fault if it cannot cross. */
export function returned(value: unknown, classes: Classes, kind: Kind = Kind.Value): Message {
  try {
    return { kind, payload: outgoing(value, classes) };
  } catch (refusal) {
    return notCloneable(refusal, kind === Kind.Value ? "result" : "element");
  }
}

/** The outcome of a plain or async handler that threw, or with `Failed` of an Effect that died. */
export function threw(error: unknown, classes: Classes, kind: Kind = Kind.Threw): Message {
  try {
    const payload = encodeThrown(error, classes);
    payload.own();
    return { kind, payload };
  } catch (refusal) {
    return notCloneable(refusal, "error", error);
  }
}

/** The outcome of a task whose value at `root` cannot cross. `cause` is the error that it stands in for. */
export function notCloneable(refusal: unknown, root: string, cause?: unknown): Message {
  const reason = refusal instanceof Uncloneable ? refusal.describe(root) : `${root} cannot be read (${refusal})`;
  if (cause !== undefined) return fault(Kind.NotCloneable, `${reason}. The error was ${summary(cause)}`, cause);
  return fault(Kind.NotCloneable, reason, refusal instanceof Uncloneable ? refusal.cause : refusal);
}

/** For the content of an outcome that has been decoded: if it is a failure, its stack gets the task's name. */
export function addTaskFrame(kind: Kind, content: unknown, what: "task" | "subtask", name: string): void {
  if (kind !== Kind.Threw && kind !== Kind.Failed) return;
  const errors = kind === Kind.Threw ? [content] : (content as Reasons).map(([, error]) => error);
  for (const error of errors) addFrame(error, `${what} ${JSON.stringify(name)}`);
}

/** Why a thread, a module or a layer is given up on. */
export function notReady(startTimeout: number): string {
  return `it was not ready within the startTimeout of ${startTimeout} ms`;
}

/** A {@linkcode Fault}, whose cause loses its details if they cannot cross. */
export function fault(kind: Kind, message: string, cause: unknown): Message {
  const content: Fault = { message, cause: sendable(cause) };
  return { kind, payload: encodeNews(content) };
}

/** Encodes what is told of a task rather than returned by it. It belongs to no task set, and never throws. */
export function encodeNews(news: unknown): Payload {
  return encodeThrown(news, NO_CLASSES);
}

/** `value` if it is an error or can cross without classes, else a line about it. */
export function sendable(value: unknown): unknown {
  try {
    if (isError(value) || !encode(value, NO_CLASSES).isLent) return value;
  } catch { /* The line follows. */ }
  return summary(value);
}

/** One line about a thrown value, whatever it is. */
export function summary(thrown: unknown): string {
  try {
    if (isError(thrown)) return thrown.message ? `${thrown.name}: ${thrown.message}` : thrown.name;
    return typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown);
  } catch {
    return Object.prototype.toString.call(thrown);
  }
}

/** The outcome of a subtask that fails with one of the pool's errors. */
export function poolError(tag: PoolFault["tag"], message: string, cause: unknown): Message {
  const content: PoolFault = { tag, message, cause: sendable(cause) };
  return { kind: Kind.PoolError, payload: encodeNews(content) };
}

/** True for the kinds of outcome whose content is a {@linkcode Fault}. */
export function isPoolFault(kind: Kind): boolean {
  return kind > Kind.Failed && kind !== Kind.Interrupted;
}

/** A subtask's values may pass through the host, and Deno cannot copy a key twice. Throws `Uncloneable`. */
export function refuseKeys({ attachments }: Payload): void {
  if (attachments === undefined) return;
  const inShares = [...attachments.shared?.values() ?? []].flatMap(({ content }) => content.encoded?.values ?? []);
  if (![...attachments.values, ...inShares].some(isKey)) return;
  throw new Uncloneable("holds a CryptoKey, which cannot go to or from a subtask; export it instead");
}

/** A subtask may run in another thread, which can reach only the host. Throws `Uncloneable`. */
export function refuseOwnCallbacks({ attachments }: Payload): void {
  if (attachments?.callbacks === undefined) return;
  if ([...attachments.callbacks.values()].every((it) => callbacks.get(it)!.isStub)) return;
  throw new Uncloneable("holds a callback that a handler has made; a subtask can only be passed those from the host");
}

/** The outcome of a subtask, or a refusal if it could not pass through the host. */
export function relayable(outcome: Message): Message {
  try {
    refuseKeys(outcome.payload);
    return outcome;
  } catch (refusal) {
    return notCloneable(refusal, "result");
  }
}
