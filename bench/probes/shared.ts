/** The rate of `map` with something large and shared in each small object, over the rate without it. */
import { share } from "@spindle/executor/task";
import { open } from "../contenders/spindle.ts";
import { answer, rateOf } from "../measure.ts";
import { median } from "../statistics.ts";
import { type Row, rowsFor } from "../rows.ts";

const MEGABYTES = 50;

const pool = open(), { object } = rowsFor(1);
const numbers = new Float64Array(new SharedArrayBuffer(MEGABYTES * 1e6));
const table = share(Array.from({ length: MEGABYTES * 1000 }, (_, n) => String(n).padEnd(1000)));
/** The small object, with its `tags` replaced. */
const withTags = (tags: (id: number) => unknown): Row => ({
  ...object,
  input: (id) => Object.assign(object.input(id) as object, { tags: tags(id) }),
});
const rows = { view: withTags((id) => numbers.subarray(id % 1e6, id % 1e6 + 1000)), share: withTags(() => table) };

const ratios = { view: [] as Array<number>, share: [] as Array<number> };
await pool.play(rows.share, 1000);
for (let round = 0; round < 5; round++) {
  const plain = await rateOf(pool, object, 300);
  for (const key of ["view", "share"] as const) ratios[key].push(await rateOf(pool, rows[key], 300) / plain);
}
answer({ view: median(ratios.view), share: median(ratios.share) });
