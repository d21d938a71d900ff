import { assert, assertEquals, assertRejects, assertStringIncludes, assertThrows } from "@std/assert";
import { Effect } from "effect";
import { NotCloneable, share, sharedArray, TaskThrew } from "@spindle/executor";
import { promisesOf } from "@spindle/executor/promises";
import { assertStats, defectOf, failsWith, range, test, testKinds, wait } from "./support/harness.ts";
import { loops } from "./support/loops.ts";

const add = (a, b) => a + b;
const rangesOf = (pool, length, options?) =>
  pool.reduceRange(length, (from, to) => loops.bounds([from, to]), (all, one) => [...all, one], [], options);

testKinds("the ranges cover the length, are folded in order, and depend on it alone", function* ({ makePool }) {
  const one = yield* makePool(), two = yield* makePool({ coreSize: 2 });
  for (const length of [0, 1, 63, 65, 1000, 10 ** 7 + 1, 2 ** 53 - 1]) {
    const ranges = yield* rangesOf(two, length);
    assertEquals([0, ...ranges.flat(), length].filter((bound, i, all) => bound !== all[i ^ 1]), []);
    assert(ranges.length <= 256 && ranges.length >= Math.min(length, 32), `${ranges.length} ranges of ${length}`);
    assertEquals(yield* rangesOf(one, length), ranges);
  }
  assertEquals(yield* rangesOf(two, 7, { chunk: 3, affinity: "a" }), [[0, 3], [3, 6], [6, 7]]);
  const xs = share(Float64Array.from(range(1000)));
  assertEquals(yield* two.reduceRange(1000, (from, to) => loops.sum({ xs, from, to }), add, 0), 499_500);
});

test("threads write a shared array in place, on both faces", function* ({ makePool }) {
  const pool = yield* makePool({ coreSize: 2 }), xs = sharedArray(Float64Array, range(1000));
  const square = (from, to) => loops.square({ xs, from, to });
  yield* pool.forRange(xs.length, square);
  yield* wait(promisesOf(pool).forRange(xs.length, square));
  assertEquals([...xs], range(1000).map((n) => n ** 4));
  assertEquals([[...sharedArray(BigInt64Array, 2)], [...sharedArray(Uint8Array, [])]], [[0n, 0n], []]);
  assertThrows(() => sharedArray(Array, 1), TypeError, "such as Float64Array");
});

test("a loop whose ranges would each get a copy of one array is refused before any runs", function* ({ makePool }) {
  const pool = yield* makePool(), xs = Float64Array.from(range(100));
  const inputs = [() => xs, () => xs.buffer, () => new Map([[1, [{ xs }]]]), (from) => xs.subarray(from, from + 1)];
  for (const [length, input] of [[1, inputs[0]], ...inputs.map((input) => [100, input])]) {
    const { message } = yield* failsWith(pool.forRange(length, (from) => loops.bounds(input(from))), NotCloneable);
    assert(/'sharedArray'.*'share'/.test(message), message);
  }
  yield* failsWith(pool.reduceRange(100, () => loops.sum({ xs }), add, 0), NotCloneable);
  yield* assertStats(pool, { poolSize: 0 });
  assertEquals(yield* pool.reduceRange(100, (from, to) => loops.sum({ xs: xs.subarray(from, to) }), add, 0), 4950);
});

test("reduceRange takes slices, also of one range, and those that overlap", function* ({ makePool }) {
  const pool = yield* makePool(), xs = Float64Array.from(range(100));
  const sumOf = (chunk, more) =>
    pool.reduceRange(100, (from, to) => loops.sum({ xs: xs.subarray(from, to + more) }), add, 0, { chunk });
  assertEquals([yield* sumOf(1000, 0), yield* sumOf(50, 1)], [4950, 5000]);
  yield* failsWith(pool.reduceRange(1, () => loops.sum({ xs }), add, 0), NotCloneable);
});

test("the first failure ends a loop, and bad arguments are named", function* ({ makePool }) {
  const pool = yield* makePool(), failing = (from) => loops.failAt({ from, at: 5 }), signal = AbortSignal.abort("stop");
  yield* failsWith(pool.forRange(10 ** 9, failing, { chunk: 1 }), TaskThrew);
  yield* wait(assertRejects(() => promisesOf(pool).forRange(10, failing), RangeError, "here"));
  assertEquals(yield* wait(promisesOf(pool).forRange(10, failing, { signal }).catch((reason) => reason)), "stop");
  const bad = {
    "'length' must": pool.forRange(1.5, failing),
    "'chunk' must": pool.forRange(1, failing, { chunk: 0 }),
    "'toTask' must": pool.forRange(1),
    "'combine' must": pool.reduceRange(1, failing),
    "no option 'window'": pool.forRange(1, failing, { window: 1 }),
    "in combine": pool.reduceRange(1, failing, () => assert(false, "in combine"), 0),
  };
  for (const [words, loop] of Object.entries(bad)) assertStringIncludes((yield* defectOf(loop)).message, words);
  assertEquals(yield* Effect.map(rangesOf(pool, 2), String), "0,1,1,2");
});
