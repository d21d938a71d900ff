import { attachmentsOf, type Payload } from "../../codec/payload.ts";
import { SharedInput } from "../../codec/shared_input.ts";
import { type Definition, definitionAt } from "../../definition.ts";
import { soon } from "../../platform/time/turns.ts";
import type { HostDeque, Label } from "./deque.ts";
import type { Answer, Message, Note, Report, SignalPort, Subtask, SubtaskSource } from "../protocol.ts";
import type { ReportReader } from "../memory/reports.ts";

const FEW_BYTES = 4096;

type Deque = Pick<HostDeque, "size" | "want" | "steal">;

/** The host's end of a thread's outlet: where its subtasks come in, and their outcomes go back. */
export class Inlet implements SubtaskSource {
  readonly #deque: Deque;
  readonly #reports: Pick<ReportReader, "hasRead">;
  readonly #signals: SignalPort;
  /** By the thread's own ids. */
  readonly #definitions: Array<Definition> = [];
  readonly #sharedSets = new Map<number, ReadonlyMap<number, SharedInput>>();
  readonly #answers: Array<Answer> = [];
  readonly #moved: Array<Transferable> = [];
  /** Labels whose inputs are yet to come. What a process's guard has stolen can come between a label and its input. */
  readonly #spilled: Array<Label & { readonly id: number; readonly flags: number }> = [];

  constructor(deque: Deque, reports: Pick<ReportReader, "hasRead">, signals: SignalPort) {
    this.#deque = deque;
    this.#reports = reports;
    this.#signals = signals;
  }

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

  want(): boolean {
    return this.#deque.want();
  }

  steal(accepts: (slot: number) => boolean): Subtask | undefined {
    // Earlier reports say which job the slot has, and what the subtask's numbers stand for.
    const stolen = this.#deque.steal((slot, reported) => this.#reports.hasRead(reported) && accepts(slot));
    return stolen && this.#subtaskOf(stolen.label, stolen.request, stolen.request.payload);
  }

  spilled({ payload }: Report): Subtask {
    const label = this.#spilled.pop()!;
    return this.#subtaskOf(label, label, payload.forwarded());
  }

  answer(ticket: number, { kind, payload }: Message): void {
    payload.post({ postMessage: this.#collect }, { ticket, kind });
  }

  close(): void {
    for (const number of this.#sharedSets.keys()) this.#dropSet(number);
  }

  /** A message costs as much as a short subtask, so the answers of one batch of reports share one. */
  readonly #collect = (answer: Answer, moved: Array<Transferable>): void => {
    // The first is the bytes themselves, which are quicker to copy than to move if they are few.
    for (const item of answer.bytes.byteLength > FEW_BYTES ? moved : moved.slice(1)) this.#moved.push(item);
    if (this.#answers.push(answer) > 1) return;
    soon(() => this.#signals.postMessage({ type: "answers", answers: this.#answers.splice(0) }, this.#moved.splice(0)));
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
