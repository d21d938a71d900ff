// The host of the exploration: the channel's real host end and window, driven as the pool drives them.
import { assert, assertEquals } from "@std/assert";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { decode } from "../../lib/codec/decode.ts";
import { encode } from "../../lib/codec/encode.ts";
import { HostEnd } from "../../lib/channel/host_end.ts";
import { type Connection, Kind, type Report } from "../../lib/channel/protocol.ts";
import { type Mirrored, Window } from "../../lib/channel/window.ts";
import { NO_CLASSES } from "../../lib/definition.ts";
import { ACTORS, HOST, type Mutation, Stepper } from "./stepper.ts";

const TASKS = 14;

const shared = (length: number) => new Int32Array(new SharedArrayBuffer(4 * length));
const newRecord = () => ({
  runs: shared(TASKS),
  interrupted: shared(TASKS),
  inside: shared(ACTORS).fill(-1),
  finished: shared(1),
});

export type Assignment = {
  me: number;
  control: Int32Array;
  connection: Connection;
  record: ReturnType<typeof newRecord>;
  mutation: Mutation;
  crashAt: number;
};
type Job = Mirrored & { id: number; fate?: "done" | "takenBack" | "lost"; flagged?: boolean; neverBegins?: boolean };
type Seat = {
  me: number;
  end: HostEnd;
  job?: Job;
  gone?: boolean;
  condemned?: boolean;
  mustPark?: boolean;
  revoked?: boolean;
};

class Host {
  readonly window = new Window<Job>();
  readonly record = newRecord();
  readonly jobs: Array<Job> = [];
  /** Tasks that a dead thread was given and never began. */
  readonly carried: Array<Job> = [];
  readonly seats: Array<Seat> = [1, 2].map((me) => ({
    me,
    end: new HostEnd({ buffer: this.window.buffer, threadId: me }, () => {}),
  }));

  constructor(readonly stepper: Stepper, readonly seen: Map<string, number>, readonly mortal: number) {}

  note = (event: string) => void this.seen.set(event, (this.seen.get(event) ?? 0) + 1);

  play() {
    const { stepper, jobs } = this,
      moves = [
        this.submit,
        this.submit,
        this.submit,
        this.read,
        this.cancel,
        this.recall,
        this.interrupt,
        this.condemn,
        this.revoke,
      ];
    while (jobs.length < TASKS) {
      moves[stepper.below(moves.length)](this.seats[stepper.below(2)]);
      this.dispatch();
    }
    while (jobs.some((job) => job.fate === undefined)) {
      this.sleep();
      this.seats.forEach(this.read);
      this.dispatch();
    }
    for (const { id, fate, flagged, neverBegins } of jobs) {
      const runs = this.record.runs[id];
      assert(!neverBegins || runs === 0, `task ${id} ran, though it was interrupted in time`);
      assert(
        fate === "done" ? runs === 1 : fate === "takenBack" ? runs === 0 : runs <= 1,
        `task ${id}, ${fate}, ran ${runs} times`,
      );
      assert(flagged || !this.record.interrupted[id], `task ${id} got another task's interruption`);
    }
  }

  settle(job: Job, fate: Job["fate"]) {
    assertEquals(job.fate, undefined, `task ${job.id} settled twice`);
    job.fate = fate;
  }

  submit = () => {
    do {
      const id = this.jobs.length, definition = { id: 0, url: "", name: "", isMain: false };
      this.jobs.push({ id, definition, flags: 0, payload: encode(id, NO_CLASSES), sequence: undefined });
      assert(this.window.add(this.jobs[id]));
    } while (this.jobs.length < TASKS && this.stepper.below(3) === 0);
    this.window.publish();
  };

  dispatch() {
    for (const seat of this.seats) {
      if (seat.job !== undefined || seat.gone || seat.revoked) continue;
      seat.job = this.carried.shift() ?? this.window.takeFirst();
      if (seat.job !== undefined) seat.end.handOff(seat.job, this.window.head, false);
    }
  }

  read = (seat: Seat) => {
    if (seat.gone) return;
    const dead = !this.stepper.isAlive(seat.me);
    for (let report; (report = seat.end.nextReport());) this.hear(seat, report);
    if (!dead) return;
    seat.gone = true;
    const claimed = this.window.recover(seat.me);
    if (claimed !== undefined) {
      this.note("claim recovered");
      this.carried.push(claimed);
    }
    if (seat.job === undefined) return;
    if (seat.end.mailbox.begun || seat.job.neverBegins) this.settle(seat.job, "lost");
    else this.carried.push(seat.job);
    this.note(seat.end.mailbox.begun ? "victim blamed" : "task carried over");
  };

  hear(seat: Seat, { kind, payload, claimed }: Report) {
    assert(!seat.condemned, "a condemned thread reported");
    if (seat.revoked) {
      assertEquals([kind, claimed], [Kind.Interrupted, undefined], "a revoked run went ahead");
      return seat.revoked = seat.mustPark = false;
    }
    assert(!seat.mustPark || claimed === undefined, "a recalled thread claimed");
    assertEquals(decode(payload, NO_CLASSES), seat.job?.id, "a result went to the wrong task");
    this.settle(seat.job!, kind === Kind.Value ? "done" : "takenBack");
    seat.mustPark = false;
    seat.job = claimed === undefined ? undefined : this.window.release(claimed);
    this.note(claimed === undefined ? "parked" : "claimed");
  }

  cancel = () => {
    const job = this.jobs.find((job) => job.sequence !== undefined);
    if (job === undefined) return;
    const won = this.window.takeBack(job.sequence!);
    if (won) this.settle(job, "takenBack");
    this.note(won ? "take-back won" : "take-back lost");
  };

  recall = (seat: Seat) => {
    if (seat.job === undefined || seat.gone) return;
    seat.end.mailbox.recall();
    if (this.record.inside[seat.me] !== seat.job.id) return;
    seat.mustPark = true;
    this.note("recalled");
  };

  interrupt = (seat: Seat) => {
    if (seat.job === undefined || seat.gone) return;
    seat.job.flagged = true;
    if (seat.end.mailbox.interrupt("current")) {
      seat.job.neverBegins = true;
      this.note("interrupt before the start");
    }
    this.note(this.record.inside[seat.me] === seat.job.id ? "interrupt on time" : "interrupt off time");
  };

  condemn = (seat: Seat) => {
    if (seat.me !== this.mortal || seat.job === undefined || seat.gone || seat.condemned || this.stepper.below(3) > 0) {
      return;
    }
    seat.condemned = seat.end.mailbox.condemn("running");
    this.note(seat.condemned ? "condemn won" : "condemn lost");
  };

  revoke = (seat: Seat) => {
    if (seat.job === undefined || seat.gone || seat.job.flagged || this.stepper.below(2) > 0) return;
    seat.revoked = seat.end.mailbox.revoke();
    this.note(seat.revoked ? "revoke won" : "revoke lost");
    if (!seat.revoked) return;
    this.carried.push(seat.job);
    seat.job = undefined;
  };

  /** Sleeps as the watcher does. A lost wake-up leaves the run stuck. */
  sleep() {
    const live = this.seats.filter((seat) => !seat.gone);
    const bells = live.map(({ end }) => {
      end.reports.bell();
      const { words, index, value } = this.stepper.lastWait;
      end.reports.want(1);
      return end.reports.pending ? () => true : () => words[index] !== value;
    });
    while (!bells.some((rung) => rung()) && live.every(({ me }) => this.stepper.isAlive(me))) this.stepper.step(true);
    for (const { end } of live) end.reports.want(0);
  }
}

/** Plays one interleaving per seed. Gives how often each race went each way, and the first violation. */
export async function explore(seeds: number, mutation?: Mutation) {
  const workers = [1, 2].map(() => new Worker(new URL("./thread.ts", import.meta.url)));
  await Promise.all(workers.map((worker) => once(worker, "message")));
  const seen = new Map<string, number>();
  let violation: string | undefined;
  for (let seed = 0; seed < seeds && violation === undefined; seed++) {
    const control = shared(8), stepper = new Stepper(control, HOST);
    Stepper.reset(control, seed);
    const host = new Host(stepper, seen, 1 + stepper.below(2));
    for (const { me, end: { connection } } of host.seats) {
      const crashAt = me === host.mortal && seed % 3 === 0 ? stepper.below(120) : -1;
      const assignment: Assignment = { me, control, connection, record: host.record, mutation, crashAt };
      workers[me - 1].postMessage({ ...assignment, connection: { ...connection, port: undefined } });
    }
    try {
      stepper.control(mutation, () => host.play());
    } catch (error) {
      violation = `seed ${seed}: ${(error as Error).message}`;
    }
    host.record.finished[0] = 1;
    while (stepper.isAlive(1) || stepper.isAlive(2)) stepper.handOver();
    for (const { end } of host.seats) end.close();
  }
  await Promise.all(workers.map((worker) => worker.terminate()));
  return { seen, violation };
}
