// A thread of the exploration: the channel's real thread end and outlet, around tasks that only keep a record.
import { parentPort } from "node:worker_threads";
import { decode } from "../../lib/codec/decode.ts";
import { encode } from "../../lib/codec/encode.ts";
import type { Outlet, Waiting } from "../../lib/channel/outlet.ts";
import { hasClaimed, Kind, Next } from "../../lib/channel/protocol.ts";
import { type SlotEnd, ThreadEnd } from "../../lib/channel/thread_end.ts";
import { NO_CLASSES } from "../../lib/definition.ts";
import type { Assignment } from "./explore.ts";
import { Stepper } from "./stepper.ts";

type Held = { slot: SlotEnd; id: number };
type Subtask = Waiting & { id: number };

class Player {
  readonly end;
  readonly held: Array<Held> = [];
  /** Those that it has pushed, and neither popped nor withdrawn. */
  subtasks: Array<Subtask> = [];
  parked: SlotEnd | undefined;
  outlet: Outlet<Subtask> | undefined;

  constructor(readonly stepper: Stepper, readonly assignment: Assignment, readonly record = assignment.record) {
    this.end = ThreadEnd.of(assignment.connection);
  }

  play() {
    const { end, held, stepper } = this;
    this.goOn(...end.open(Kind.Ready, false));
    for (;;) {
      if (this.parked && end.mailbox.posted) this.takeHandOff(this.parked);
      else if (held.length === 0) stepper.step(true);
      else {
        const moves = [this.finish, this.poll, this.openSlot, ...this.assignment.forks ? [this.fork, this.pop] : []];
        moves[stepper.below(moves.length)](held[stepper.below(held.length)]);
      }
    }
  }

  takeHandOff(slot: SlotEnd) {
    this.parked = undefined;
    this.end.take(slot);
    this.start(slot);
  }

  goOn(slot: SlotEnd, next: Next | undefined) {
    this.record.claiming[this.stepper.me] = 0;
    if (next === undefined) throw new Error("condemned");
    if (next === Next.Parked) this.parked = slot;
    if (hasClaimed(next)) this.start(slot);
  }

  start(slot: SlotEnd) {
    const { end } = this, id = decode(slot.payload, NO_CLASSES) as number;
    if (end.isCondemnedForAnother) throw new Error("condemned");
    const accepted = slot.words.accept();
    if (!accepted || slot.words.interrupted) {
      this.record.claiming[this.stepper.me] = 1;
      return this.goOn(
        slot,
        end.finish(slot, { kind: Kind.Interrupted, payload: encode(id, NO_CLASSES) }, accepted),
      );
    }
    slot.words.begin();
    this.record.runs[id]++;
    this.record.inside[id] = 1;
    this.held.push({ slot, id });
  }

  poll = ({ slot, id }: Held) => {
    if (slot.words.interrupted) this.record.interrupted[id] = 1;
  };

  openSlot = () => {
    if (!this.end.hasRoom || !this.end.canOpen) return;
    this.record.claiming[this.stepper.me] = 1;
    this.goOn(...this.end.open(Kind.Room, true));
  };

  finish = (run: Held) => {
    const { slot, id } = run;
    for (const subtask of this.subtasks.filter((it) => it.slot === slot.index)) {
      this.outlet!.withdraw(subtask);
      this.record.withdrawn[subtask.id] = 1;
    }
    this.subtasks = this.subtasks.filter((it) => it.slot !== slot.index);
    this.held.splice(this.held.indexOf(run), 1);
    this.record.inside[id] = 0;
    this.record.claiming[this.stepper.me] = 1;
    this.goOn(slot, this.end.finish(slot, { kind: Kind.Value, payload: encode(id, NO_CLASSES) }, true));
  };

  fork = ({ slot, id: parent }: Held) => {
    const id = this.record.forks[0]++, definition = { id: 0, url: "", name: "", isMain: false };
    // Of many lengths, so that a copy of an entry that is being overwritten is garbage.
    const payload = encode([id, parent, String(id).repeat(this.stepper.below(9))], NO_CLASSES);
    const subtask = {
      id,
      definition,
      flags: 0,
      payload,
      slot: slot.index,
      ticket: 0,
      sharedSet: 0,
      position: 0,
      kept: undefined,
    };
    (this.outlet ??= this.end.openOutlet()).push(subtask);
    this.subtasks.push(subtask);
    this.record.pushes[this.stepper.me]++;
  };

  pop = () => {
    const subtask = this.outlet?.pop();
    if (subtask === undefined) return;
    this.subtasks.splice(this.subtasks.indexOf(subtask), 1);
    this.record.popped[(decode(subtask.payload, NO_CLASSES) as Array<number>)[0]]++;
  };
}

parentPort!.on("message", (assignment: Assignment) => {
  const stepper = new Stepper(assignment.control, assignment.me), player = new Player(stepper, assignment);
  stepper.onStep = () => {
    if (assignment.crashAt-- === 0 || assignment.record.finished[0]) throw new Error("stop");
  };
  stepper.awaitTurn();
  try {
    stepper.control(assignment.mutation, () => player.play());
  } catch { /* The thread dies where it stands. */ }
  stepper.quit();
});
parentPort!.postMessage("listening");
