import { assertEquals, assertStrictEquals } from "@std/assert";
import { Fifo } from "../lib/queue/fifo.ts";
import { Heap } from "../lib/queue/heap.ts";
import { PriorityQueue } from "../lib/queue/priority.ts";
import { Random } from "./support/random.ts";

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

Deno.test("the heap agrees with a sorted list, removals included", () => {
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

Deno.test("the priority queue knows its most and its least urgent item", () => {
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

Deno.test("the ring agrees with a list, and keeps its mark as it is rebuilt", () => {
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
