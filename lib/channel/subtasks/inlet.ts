import { attachmentsOf, type Payload } from "../../codec/payload.ts";
import { SharedInput } from "../../codec/shared_input.ts";
import { type Definition, definitionAt } from "../../definition.ts";
import { type Cancel, realTimer } from "../../platform/time/timers.ts";
import { soon } from "../../platform/time/turns.ts";
import type { Answer, Message, Note, SendSignal, Subtask } from "../protocol.ts";
import type { HostDeque, Label } from "./deque.ts";

const FEW_BYTES = 4096, LOOK_AGAIN_MILLIS = 1;

/** A thread's deque, as far as the host can reach it. */
export type Deque = Pick<HostDeque, "size" | "want" | "steal">;

/** The host's end of a thread's outlet: where its subtasks come in, and their outcomes go back. */
export class Inlet {
  readonly #deque: Deque;
  readonly #signal: SendSignal;
  readonly #wake: () => void;
  /** By the thread's own ids. */
  readonly #definitions: Array<Definition> = [];
  readonly #sharedSets = new Map<number, ReadonlyMap<number, SharedInput>>();
  readonly #answers: Array<Answer> = [];
  readonly #moved: Array<Transferable> = [];
  /** Labels whose inputs are yet to come. What a process's guard has stolen can come between a label and its input. */
  readonly #spilled: Array<Label & { readonly id: number; readonly flags: number }> = [];
  #isHungry = false;
  #hasJustForked = false;
  #cancelLook: Cancel | undefined;

  constructor(deque: Deque, signal: SendSignal, wake: () => void) {
    this.#deque = deque;
    this.#signal = signal;
    this.#wake = wake;
  }

  /** True if the thread's runs wait for subtasks, and it has said that it has none to run. */
  get isHungry(): boolean {
    return this.#isHungry;
  }

  /** About how many could be stolen. */
  get size(): number {
    return this.#deque.size;
  }

  note(note: Note): void {
    if ("address" in note) this.#definitions[note.address.id] = definitionAt(note.address.url, note.address.name);
    else if ("spilled" in note) this.#spilled.push(note.spilled);
    else if ("sharedSet" in note) {
      this.#dropSet(note.sharedSet);
      if (note.contents.length === 0) return;
      this.#sharedSets.set(note.sharedSet, new Map(note.contents.map((it) => [it.id, new SharedInput(it)])));
    }
  }

  /** A thread is hungry from when it says so until it is sent a task or an answer. */
  setHungry(isHungry: boolean): void {
    this.#isHungry = isHungry;
  }

  markJustForked(): void {
    this.#hasJustForked = true;
  }

  /**
   * Has the host woken when there may be a subtask to steal. True if the thread has none, and will report its next. A
   * thread that takes each subtask back at once would wake the host for nothing each time, so the host looks twice.
   */
  watch(hasSome: boolean): boolean {
    if (this.#cancelLook !== undefined) return false;
    if (!this.#hasJustForked && !hasSome && this.#deque.want()) return true;
    this.#hasJustForked = false;
    this.#cancelLook = realTimer(LOOK_AGAIN_MILLIS, () => (this.#cancelLook = undefined, this.#wake()), false);
    return false;
  }

  /** Takes the oldest that descends from a run in a slot that `accepts` is true of. */
  steal(accepts: (slot: number) => boolean): Subtask | undefined {
    const stolen = this.#deque.steal(accepts);
    return stolen && this.#subtaskOf(stolen.label, stolen.request, stolen.request.payload);
  }

  /** The subtask of a `Spilled` report. */
  spilled({ payload }: Message): Subtask {
    const label = this.#spilled.pop()!;
    return this.#subtaskOf(label, label, payload.forwarded());
  }

  /** Sends the outcome of a subtask that was taken. */
  answer(ticket: number, { kind, payload }: Message): void {
    this.#isHungry = false;
    payload.post({ postMessage: this.#collect }, { ticket, kind });
  }

  close(): void {
    this.#cancelLook?.();
    for (const number of this.#sharedSets.keys()) this.#dropSet(number);
  }

  /** A message costs as much as a short subtask, so the answers of one batch of reports share one. */
  readonly #collect = (answer: Answer, moved: Array<Transferable>): void => {
    // The first is the bytes themselves, which are quicker to copy than to move if they are few.
    for (const item of answer.bytes.byteLength > FEW_BYTES ? moved : moved.slice(1)) this.#moved.push(item);
    if (this.#answers.push(answer) > 1) return;
    soon(() => this.#signal({ type: "answers", answers: this.#answers.splice(0) }, this.#moved.splice(0)));
  };

  #subtaskOf(
    { ticket, slot, sharedSet }: Label,
    { id, flags }: { id: number; flags: number },
    payload: Payload,
  ): Subtask {
    if (sharedSet !== 0) (payload.attachments ??= attachmentsOf()).shared = this.#sharedSets.get(sharedSet);
    return { ticket, slot, definition: this.#definitions[id], flags, payload };
  }

  #dropSet(number: number): void {
    this.#sharedSets.get(number)?.forEach((input) => input.markUnwanted());
    this.#sharedSets.delete(number);
  }
}
