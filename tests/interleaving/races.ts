// Each race that shared memory settles, between the two real sides of that memory. The simulator has the pool's logic.
import { assert, assertEquals } from "@std/assert";
import { HostDeque, ThreadDeque } from "../../lib/channel/subtasks/deque.ts";
import { HostMailbox, ThreadMailbox } from "../../lib/channel/memory/mailbox.ts";
import { Kind, Next, type WindowAccess } from "../../lib/channel/protocol.ts";
import { ReportReader, ReportWriter } from "../../lib/channel/memory/reports.ts";
import { RequestCopy } from "../../lib/channel/memory/request.ts";
import { HostSlotWords, newPage, ThreadSlotWords } from "../../lib/channel/memory/slot_words.ts";
import { type Mirrored, ThreadWindow, Window } from "../../lib/channel/memory/window.ts";
import { decode } from "../../lib/codec/decode.ts";
import { encode } from "../../lib/codec/encode.ts";
import type { Payload } from "../../lib/codec/payload.ts";
import { NO_CLASSES } from "../../lib/definition.ts";
import type { Stepper } from "./stepper.ts";

const ITEMS = 12, ids = Array.from({ length: ITEMS }, (_, id) => id);

/** The host's part gives the threads their memory, and plays once they have it. `note` counts a way that it went. */
export interface Race<Memory> {
  host(stepper: Stepper, note: (way: string) => void): { memory: Memory; play(): void };
  /** The second thread takes part only in the window's race. */
  thread(stepper: Stepper, memory: Memory): void;
}

const race = <Memory>(race: Race<Memory>) => race;
const counters = () => new Int32Array(new SharedArrayBuffer(4 * ITEMS));

/** Of many lengths, so that a copy of one that is being overwritten is garbage. */
function requestOf(id: number) {
  const definition = { id: 0, url: "", name: "", isMain: false };
  return { definition, flags: 0, payload: encode([id, String(id).repeat(id % 5)], NO_CLASSES) };
}

function idIn(payload: Payload) {
  const [id, filler] = decode(payload, NO_CLASSES) as [number, string];
  assertEquals(filler, String(id).repeat(id % 5), "a request was torn");
  return id;
}

/** Two threads claim while the host takes back. The first dies at some point, perhaps in the middle of a claim. */
const window = race<{ access: Array<WindowAccess>; claimedBy: Int32Array; claims: Int32Array }>({
  host(stepper, note) {
    const window = new Window<Mirrored>(), claimedBy = counters(), claims = counters();
    const requests = ids.map((id): Mirrored => ({ ...requestOf(id), sequence: undefined }));
    const play = () => {
      for (const request of requests) {
        assert(window.add(request));
        if (stepper.below(3) > 0) continue;
        window.publish();
        const { sequence } = requests[stepper.below(ITEMS)];
        if (sequence !== undefined) note(window.takeBack(sequence) ? "take-back won" : "take-back lost");
      }
      window.publish();
      while (window.takeFirst() !== undefined);
      stepper.awaitOthers();
      const left = requests.map(({ sequence }) => sequence !== undefined);
      for (const id of ids) assert(claims[id] <= Number(left[id]), `request ${id} was taken twice`);
      for (const thread of [1, 2]) {
        for (let request; (request = window.recover(thread));) {
          const claimer = claimedBy[idIn(request.payload)];
          assert(claimer === thread || (claimer === 0 && thread === 1), "a claim names the wrong thread");
          if (claimer === 0) note("claim recovered");
        }
      }
      assertEquals(window.size, 0, "a request was lost");
    };
    return { memory: { access: [0, 1, 2].map((id) => window.accessFor(id)!), claimedBy, claims }, play };
  },
  thread(stepper, { access, claimedBy, claims }) {
    const window = new ThreadWindow(access[stepper.me]), copy = new RequestCopy();
    if (stepper.me === 1) stepper.dieAfter(stepper.below(40));
    for (const _ of ids) {
      if (window.claim(copy) === undefined) continue;
      claimedBy[idIn(copy.payload)] = stepper.me;
      claims[idIn(copy.payload)]++;
    }
  },
});

/** A thread takes up one run after another, while the host revokes, interrupts and condemns. */
const slot = race<{ page: SharedArrayBuffer; ran: Int32Array; sawFlag: Int32Array; ended: Int32Array }>({
  host(stepper, note) {
    const memory = { page: newPage(), ran: counters(), sawFlag: counters(), ended: counters() };
    const words = new HostSlotWords(memory.page, 0, () => {}), barred = new Set<number>(), flagged = new Set<number>();
    let condemned: number | undefined;
    const play = () => {
      for (let run = 0; run < ITEMS && condemned === undefined;) {
        const move = ["revoke", "interrupt", "interrupt", "condemn", "read", "read"][stepper.below(6)];
        if (move === "read") {
          stepper.step(true);
          for (; memory.ended[run]; run++) words.advance();
          continue;
        }
        if (move === "interrupt") flagged.add(run);
        const won = move === "revoke"
          ? words.revoke()
          : move === "condemn"
          ? words.condemn("running")
          : words.interrupt("current");
        if (won && move === "condemn") condemned = run;
        else if (won) barred.add(run);
        note(`${move} ${won ? "won" : "lost"}`);
      }
      stepper.awaitOthers();
      for (const run of barred) assertEquals(memory.ran[run], 0, `run ${run} began, though the host was in time`);
      for (const run of ids) assert(flagged.has(run) || !memory.sawFlag[run], `run ${run} got another's interruption`);
      assert(condemned === undefined || !memory.ended[condemned], "a condemned run ended");
    };
    return { memory, play };
  },
  thread(stepper, { page, ran, sawFlag, ended }) {
    const words = new ThreadSlotWords(page, 0);
    for (const run of stepper.me === 1 ? ids : []) {
      if (words.accept() && !words.interrupted) ran[run] = 1;
      sawFlag[run] = Number(words.interrupted);
      if (!words.end()) return;
      ended[run] = 1;
    }
  },
});

/** A thread pushes, pops and withdraws, while the host steals. The thread makes the memory, here from the host's. */
const deque = race<{ buffer: SharedArrayBuffer; taken: Int32Array }>({
  host(stepper, note) {
    const memory = { buffer: new ThreadDeque().buffer, taken: counters() };
    const deque = new HostDeque(memory.buffer, () => true);
    const play = () => {
      while (stepper.isAlive(1)) {
        const stolen = deque.steal(() => true);
        if (stolen !== undefined) {
          assertEquals(idIn(stolen.request.payload), stolen.label.ticket - 1, "a subtask has another's label");
          memory.taken[stolen.label.ticket - 1]++;
          note("steal won");
        }
        stepper.step(stolen === undefined);
      }
      assertEquals([...memory.taken], ids.map(() => 1), "a subtask was lost, or taken twice");
    };
    return { memory, play };
  },
  thread(stepper, { buffer, taken }) {
    if (stepper.me !== 1) return;
    const deque = stepper.withBuffer(buffer, () => new ThreadDeque()), stack: Array<number> = [];
    for (let next = 0; next < ITEMS || stack.length > 0;) {
      if (next < ITEMS && (stack.length === 0 || stepper.below(2) === 0)) {
        const request = requestOf(next);
        deque.push({ ticket: next + 1, slot: 0, sharedSet: 0 }, request, request.payload, 0);
        stack.push(next++);
      } else if (stepper.below(4) === 0) {
        const position = stepper.below(stack.length);
        if (deque.withdraw(position)) taken[stack[position]]++;
      } else {
        const payload = (stack.pop(), deque.pop());
        if (payload !== undefined) taken[idIn(payload)]++;
      }
    }
  },
});

/** Each side sleeps until the other has something for it. A lost wake-up leaves the race stuck. */
const wakeUps = race<{ mailbox: SharedArrayBuffer; reports: SharedArrayBuffer }>({
  host(stepper, note) {
    const mailbox = new HostMailbox(), reports = new ReportReader(() => undefined as never);
    const play = () => {
      for (const id of ids) {
        mailbox.post(requestOf(id), 0, 0);
        while (!reports.pending) {
          reports.bell();
          reports.want(1);
          if (!reports.pending) note(stepper.sleep());
          reports.want(0);
        }
        assertEquals([idIn(reports.read()!.payload), reports.read()], [id, undefined]);
      }
    };
    return { memory: { mailbox: mailbox.buffer, reports: reports.buffer }, play };
  },
  thread(stepper, memory) {
    const mailbox = new ThreadMailbox(memory.mailbox),
      reports = new ReportWriter(memory.reports, undefined as never),
      copy = new RequestCopy();
    for (const _ of stepper.me === 1 ? ids : []) {
      while (!mailbox.posted) mailbox.sleep(), stepper.sleep();
      mailbox.take(copy);
      reports.prepare(copy.payload);
      reports.write(0, { kind: Kind.Value, payload: copy.payload }, Next.Parked, 0, 0, 0);
    }
  },
});

export const RACES: Record<string, Race<unknown>> = { window, slot, deque, wakeUps };
