// The host of the exploration: the channel's real host end and window, driven as the pool drives them.
import { assert, assertEquals } from "@std/assert";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { decode } from "../../lib/codec/decode.ts";
import { encode } from "../../lib/codec/encode.ts";
import { HostEnd } from "../../lib/channel/host_end.ts";
import { Claim, type Connection, endsRun, hasClaimed, Kind, Next, type Report } from "../../lib/channel/protocol.ts";
import { type Mirrored, Window } from "../../lib/channel/window.ts";
import { NO_CLASSES } from "../../lib/definition.ts";
import { ACTORS, HOST, type Mutation, Stepper } from "./stepper.ts";

const TASKS = 14, SUBTASKS = 1000;

const shared = (length: number) => new Int32Array(new SharedArrayBuffer(4 * length));
const newRecord = () => ({
  runs: shared(TASKS),
  interrupted: shared(TASKS),
  inside: shared(TASKS),
  finished: shared(1),
  forks: shared(1),
  pushes: shared(ACTORS),
  claiming: shared(ACTORS),
  popped: shared(SUBTASKS),
  withdrawn: shared(SUBTASKS),
});

export type Assignment = {
  me: number;
  control: Int32Array;
  connection: Connection;
  record: ReturnType<typeof newRecord>;
  mutation: Mutation;
  crashAt: number;
  forks: boolean;
};
type Job = Mirrored & {
  id: number;
  fate?: "done" | "takenBack" | "lost";
  flagged?: boolean;
  neverBegins?: boolean;
  mustNotClaim?: boolean;
  condemned?: boolean;
};
type Seat = {
  me: number;
  end: HostEnd;
  /** By slot. */
  jobs: Map<number, Job>;
  parked?: number;
  gone?: boolean;
  condemned?: boolean;
  revoked?: number;
  /** How many pushes had ended when the host asked to be told of the next, until it is. */
  wantedAt?: number;
};

class Host {
  readonly window = new Window<Job>();
  readonly record = newRecord();
  readonly jobs: Array<Job> = [];
  readonly stolen = new Set<number>();
  /** Tasks that a dead thread was given and never began. */
  readonly carried: Array<Job> = [];
  readonly seats: Array<Seat> = [1, 2].map((me) => ({
    me,
    end: new HostEnd(this.window.accessFor(me), { postMessage() {} }, () => {}),
    jobs: new Map(),
  }));

  constructor(
    readonly stepper: Stepper,
    readonly seen: Map<string, number>,
    readonly mortal: number,
    readonly limit: number,
  ) {
    for (const { end } of this.seats) end.mailbox.setLimit(limit);
  }

  note = (event: string) => void this.seen.set(event, (this.seen.get(event) ?? 0) + 1);

  play() {
    const { stepper, jobs, record } = this;
    const moves = [
      this.submit,
      this.submit,
      this.read,
      this.read,
      this.read,
      this.cancel,
      this.recall,
      this.interrupt,
      this.condemn,
      this.revoke,
      this.steal,
      this.steal,
    ];
    while (jobs.length < TASKS) {
      moves[stepper.below(moves.length)](this.seats[stepper.below(2)]);
      this.dispatch();
    }
    while (jobs.some((job) => job.fate === undefined)) {
      stepper.step();
      this.sleep();
      this.seats.forEach(this.read);
      this.seats.forEach(this.steal);
      this.dispatch();
    }
    // A thread that was given up on may run on.
    for (let i = 0; i < 40 && this.seats.some(({ me, gone }) => gone && stepper.isAlive(me)); i++) stepper.step(true);
    for (const { id, fate, flagged, neverBegins } of jobs) {
      const runs = record.runs[id];
      assert(!neverBegins || runs === 0, `task ${id} ran, though it was interrupted in time`);
      assert(
        fate === "done" ? runs === 1 : fate === "takenBack" ? runs === 0 : runs <= 1,
        `task ${id}, ${fate}, ran ${runs} times`,
      );
      assert(flagged || !record.interrupted[id], `task ${id} got another task's interruption`);
    }
    for (let id = 0; id < record.forks[0]; id++) {
      const takers = record.popped[id] + Number(this.stolen.has(id));
      assert(takers <= 1, `subtask ${id} was taken twice`);
      if (record.popped[id]) this.note("pop won");
      if (record.withdrawn[id]) this.note(takers > 0 ? "withdrawal lost" : "withdrawal won");
    }
  }

  settle(job: Job, fate: Job["fate"]) {
    assertEquals(job.fate, undefined, `task ${job.id} settled twice`);
    job.fate = fate;
  }

  /** Acts on one of a seat's jobs, if it has any. */
  withJob = (act: (seat: Seat, job: Job, slot: ReturnType<HostEnd["slot"]>, index: number) => void) => (seat: Seat) => {
    if (seat.jobs.size === 0 || seat.gone) return;
    const [index, job] = [...seat.jobs][this.stepper.below(seat.jobs.size)];
    act(seat, job, seat.end.slot(index), index);
  };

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
      if (seat.parked === undefined || seat.gone || seat.condemned) continue;
      const job = this.carried.shift() ?? this.window.takeFirst();
      if (job === undefined) continue;
      for (const other of seat.jobs.values()) other.mustNotClaim = false;
      seat.jobs.set(seat.parked, job);
      seat.end.slot(seat.parked).handOff(job, this.window.head, Claim.Shared);
      seat.parked = undefined;
    }
  }

  read = (seat: Seat) => {
    if (seat.gone) return;
    // A thread is given up on a second after its recall, by when a claim that was under way has been made.
    const dead = !this.stepper.isAlive(seat.me), isAbandoned = seat.condemned && !this.record.claiming[seat.me];
    for (let report; (report = seat.end.nextReport());) this.hear(seat, report);
    if (!dead && !isAbandoned) return;
    seat.gone = true;
    const claimed = this.window.recover(seat.me);
    if (claimed !== undefined) {
      this.note("claim recovered");
      this.carried.push(claimed);
    }
    for (const [index, job] of seat.jobs) {
      const slot = seat.end.slot(index), mayHaveBegun = dead ? slot.begun : !slot.interrupt("all");
      job.flagged ||= !dead;
      job.condemned = job.mustNotClaim = false;
      if (mayHaveBegun || job.neverBegins) this.settle(job, "lost");
      else this.carried.push(job);
      this.note(mayHaveBegun ? "victim blamed" : "task carried over");
    }
  };

  hear(seat: Seat, { kind, payload, slot, next, claimed }: Report) {
    const job = seat.jobs.get(slot);
    seat.end.slot(slot);
    if (kind === Kind.Forked) seat.wantedAt = undefined;
    if (endsRun(kind) && seat.revoked === slot) {
      assertEquals([kind, hasClaimed(next)], [Kind.Interrupted, false], "a revoked run went ahead");
      seat.revoked = undefined;
    } else if (endsRun(kind)) {
      assert(!job?.condemned, "a condemned run reported");
      assert(!job?.mustNotClaim || !hasClaimed(next), "a recalled thread claimed");
      assertEquals(decode(payload, NO_CLASSES), job?.id, "a result went to the wrong task");
      this.settle(job!, kind === Kind.Value ? "done" : "takenBack");
      seat.jobs.delete(slot);
    }
    if (next === Next.Parked) {
      assertEquals(seat.parked, undefined, "two slots parked");
      seat.parked = slot;
    }
    if (hasClaimed(next)) seat.jobs.set(slot, this.window.release(claimed));
    assert(seat.jobs.size + Number(seat.parked !== undefined) <= this.limit, "a thread passed its limit");
    const how = hasClaimed(next)
      ? "claimed"
      : next === Next.Parked
      ? "parked"
      : next === Next.Freed
      ? "freed"
      : undefined;
    if (how) this.note(how !== "freed" && seat.jobs.size > Number(hasClaimed(next)) ? `${how} beside others` : how);
  }

  cancel = () => {
    const job = this.jobs.find((job) => job.sequence !== undefined);
    if (job === undefined) return;
    const won = this.window.takeBack(job.sequence!);
    if (won) this.settle(job, "takenBack");
    this.note(won ? "take-back won" : "take-back lost");
  };

  recall = this.withJob((seat, job) => {
    seat.end.mailbox.setClaims(Claim.None);
    if (!this.record.inside[job.id]) return;
    job.mustNotClaim = true;
    this.note("recalled");
  });

  interrupt = this.withJob((_, job, slot) => {
    job.flagged = true;
    if (slot.interrupt("current")) {
      job.neverBegins = true;
      this.note("interrupt before the start");
    }
    this.note(this.record.inside[job.id] ? "interrupt on time" : "interrupt off time");
  });

  condemn = this.withJob((seat, job, slot) => {
    if (seat.me !== this.mortal || seat.condemned || this.stepper.below(2) > 0) return;
    seat.condemned = job.condemned = slot.condemn("running");
    this.note(seat.condemned ? "condemn won" : "condemn lost");
    if (seat.condemned) seat.end.mailbox.setClaims(Claim.None);
  });

  revoke = this.withJob((seat, job, slot, index) => {
    if (job.flagged || seat.revoked !== undefined || this.stepper.below(2) > 0) return;
    const won = slot.revoke();
    this.note(won ? "revoke won" : "revoke lost");
    if (!won) return;
    seat.revoked = index;
    seat.jobs.delete(index);
    this.carried.push(job);
  });

  steal = (seat: Seat) => {
    const { inlet } = seat.end, pushes = this.record.pushes[seat.me];
    if (inlet === undefined || seat.gone) return;
    const subtask = inlet.steal(() => true);
    if (subtask !== undefined) {
      const [id, parent, filler] = decode(subtask.payload, NO_CLASSES) as [number, number, string];
      assert(filler === String(id).repeat(filler.length / String(id).length), "a stolen input was torn");
      assert(!this.stolen.has(id), `subtask ${id} was stolen twice`);
      assertEquals(parent, seat.jobs.get(subtask.slot)?.id, "a subtask went to the wrong parent");
      this.stolen.add(id);
      return this.note("steal won");
    }
    this.read(seat);
    // One push may have been under way.
    assert(seat.wantedAt === undefined || pushes <= seat.wantedAt + 1, "the host was not told of a push");
    inlet.want();
    seat.wantedAt ??= this.record.pushes[seat.me];
  };

  /** Sleeps as the watcher does. A lost wake-up leaves the run stuck. */
  sleep() {
    const live = this.seats.filter((seat) => !seat.gone);
    const bells = live.map(({ end, condemned }) => {
      end.reports.bell();
      const { words, index, value } = this.stepper.lastWait;
      end.reports.want(1);
      return end.reports.pending || condemned ? () => true : () => words[index] !== value;
    });
    while (!bells.some((rung) => rung()) && live.every(({ me }) => this.stepper.isAlive(me))) {
      this.stepper.step(true);
    }
    for (const { end } of live) end.reports.want(0);
  }
}

/** Plays one interleaving per seed. Gives how often each race went each way, and the first violation. */
export async function explore(seeds: number, mutation?: Mutation) {
  const seen = new Map<string, number>();
  let violation: string | undefined;
  // Shared memory prompts no collection, so now and then the threads are replaced, and a large buffer prompts the host's.
  for (let first = 0; first < seeds && violation === undefined; first += 250) {
    violation = await exploreRange(first, Math.min(first + 250, seeds), seen, mutation);
    new ArrayBuffer(2 ** 28);
  }
  return { seen, violation };
}

async function exploreRange(first: number, end: number, seen: Map<string, number>, mutation: Mutation) {
  const workers = [1, 2].map(() => new Worker(new URL("./thread.ts", import.meta.url)));
  await Promise.all(workers.map((worker) => once(worker, "message")));
  let violation: string | undefined;
  for (let seed = first; seed < end && violation === undefined; seed++) {
    const control = shared(8), stepper = new Stepper(control, HOST);
    Stepper.reset(control, seed);
    const host = new Host(stepper, seen, 1 + stepper.below(2), 1 + 2 * stepper.below(2));
    for (const { me, end: { connection } } of host.seats) {
      const crashAt = me === host.mortal && seed % 3 === 0 ? stepper.below(160) : -1, forks = seed % 5 < 2;
      const assignment: Assignment = { me, control, connection, record: host.record, mutation, crashAt, forks };
      workers[me - 1].postMessage(assignment, [connection.port as never]);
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
  return violation;
}
