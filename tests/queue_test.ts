import { assertEquals, assertStrictEquals } from "@std/assert";
import { Effect } from "effect";
import { TestClock } from "effect/testing";
import { WorkQueue } from "@spindle/executor";
import { Fifo } from "../lib/queue/fifo.ts";
import { Heap } from "../lib/queue/heap.ts";
import { PriorityQueue } from "../lib/queue/priority.ts";
import { effects } from "./support/effect_tasks.ts";
import { occupy, range, test } from "./support/harness.ts";
import { Random } from "./support/random.ts";
import { register } from "./support/register.ts";
import { onTestClock } from "./support/scheduling.ts";
import { tasks } from "./support/tasks.ts";

const item = (random: Random, order: number) => ({
  priority: random.below(20),
  order,
  position: 0,
  reversePosition: 0,
});
type Item = ReturnType<typeof item>;
const byUrgency = (a: Item, b: Item) => a.priority - b.priority || a.order - b.order;

/** Grows and shrinks in waves, so that every size from empty to thousands is met. */
const grows = (random: Random, step: number, wave: number) => random.chance(step % (2 * wave) < wave ? 0.8 : 0.15);

register("the heap agrees with a sorted list, removals included", () => {
  for (let seed = 0; seed < 40; seed++) {
    const random = new Random(seed), list: Array<Item> = [];
    const heap = new Heap<Item>({
      before: (a, b) => byUrgency(a, b) < 0,
      indexOf: (it) => it.position,
      setIndex: (it, index) => it.position = index,
    });
    for (let step = 0; step < 1500; step++) {
      if (grows(random, step, 300) || list.length === 0) {
        list.push(item(random, step));
        heap.add(list.at(-1)!);
        list.sort(byUrgency);
      } else {
        const [gone] = list.splice(random.chance(0.5) ? 0 : random.below(list.length), 1);
        assertEquals([heap.remove(gone), heap.remove(gone)], [true, false], `seed ${seed}`);
      }
      assertStrictEquals(heap.peek(), list[0], `seed ${seed}`);
    }
    assertEquals(heap.sorted(), list);
  }
});

register("the priority queue knows its most and its least urgent item", () => {
  const random = new Random(1), queue = new PriorityQueue<Item>(100), list: Array<Item> = [];
  for (let step = 0; step < 5000; step++) {
    const next = item(random, step);
    if (grows(random, step, 400)) {
      assertEquals(queue.offer(next), list.length < 100 && list.push(next) > 0);
      list.sort(byUrgency);
    } else if (random.chance(0.5)) assertStrictEquals(queue.poll(), list.shift());
    else if (list.length > 0) queue.remove(list.splice(random.below(list.length), 1)[0]);
    assertStrictEquals(queue.victim({ ...next, priority: -1 }), list.at(-1));
  }
});

register("the ring agrees with a list, and keeps its mark as it is rebuilt", () => {
  const random = new Random(2), ring = new Fifo<Item>(Infinity), list: Array<Item> = [];
  let lastPassed = -1;
  for (let step = 0; step < 40_000; step++) {
    if (grows(random, step, 10_000)) ring.offer(list[list.push(item(random, step)) - 1]);
    else if (random.chance(0.3)) assertStrictEquals(ring.poll(), list.shift());
    else if (list.length > 0) assertEquals(ring.remove(list.splice(random.below(list.length), 1)[0]), true);
    if (!random.chance(0.1)) continue;
    const upcoming = list.find((it) => it.order > lastPassed);
    assertStrictEquals(ring.upcoming(), upcoming, `step ${step}`);
    if (upcoming === undefined) continue;
    ring.advance();
    lastPassed = upcoming.order;
  }
  assertEquals([ring.size, [...ring]], [list.length, list]);
});

register("a priority queue's cursor has passed only its first items, and passes few in vain", () => {
  const random = new Random(2), queue = new PriorityQueue<Item>(Infinity), list: Array<Item> = [];
  let passed: Array<Item> = [], advances = 0;
  for (let step = 0; step < 20_000; step++) {
    if (grows(random, step, 1500)) {
      const next = item(random, step);
      queue.offer(next);
      queue.retreat(next, (last) => last === passed.pop());
      list.splice(list.findLastIndex((it) => it.priority <= next.priority) + 1, 0, next);
    } else if (list.length > 0) {
      const [gone] = list.splice(random.chance(0.8) ? 0 : random.below(list.length), 1);
      assertEquals([queue.remove(gone), queue.remove(gone)], [true, false]);
      passed = passed.filter((it) => it !== gone);
    }
    for (; queue.mayAdvance && queue.upcoming(); queue.advance(), advances++) passed.push(queue.upcoming()!);
    assertEquals(passed.findIndex((it, i) => it !== list[i]), -1);
  }
  assertEquals([[...queue], advances < 5 * 20_000], [list, true]);
});

for (const capacity of [Infinity, 6000]) {
  test(`tasks start by priority, though each overtakes what is in the window (${capacity})`, function* (kit) {
    const pool = yield* kit.makePool({ queue: WorkQueue.priority({ capacity }) }), random = new Random(3);
    yield* pool.invokeAll(range(5000).map(() => tasks.double(1)));
    yield* occupy(pool, kit.board, 0);
    const priorities = range(6000).map((n) => n < 3000 ? 3000 - n : random.below(3000));
    const futures = yield* Effect.forEach(priorities, (priority) => pool.submit(tasks.turn(), { priority }));
    const kept = range(6000).filter(() => random.chance(0.9)), isKept = new Set(kept);
    yield* Effect.forEach(futures.filter((_, n) => !isKept.has(n)), (future) => future.cancel());
    kit.board.open(0);
    const inOrder = kept.toSorted((a, b) => priorities[a] - priorities[b]);
    assertEquals(yield* Effect.forEach(inOrder, (n) => futures[n].await), range(kept.length));
  });
}

for (const affinity of [undefined, "key"]) {
  onTestClock(`in a queue with aging, a task overtakes later ones that are more urgent (${affinity})`, function* (kit) {
    const order = [], afterExecute = ({ input }) => Effect.sync(() => void order.push(input));
    const pool = yield* kit.makePool({ queue: WorkQueue.priority({ aging: 100 }), afterExecute });
    yield* pool.execute(effects.sleep(1000));
    yield* pool.execute(tasks.echo("low"), { priority: 3, affinity });
    for (const name of ["at 140", "at 280", "at 420"]) {
      yield* TestClock.adjust(140);
      yield* pool.execute(tasks.echo(name));
    }
    yield* TestClock.adjust(1000);
    assertEquals(order, [1000, "at 140", "at 280", "low", "at 420"]);
  });
}
