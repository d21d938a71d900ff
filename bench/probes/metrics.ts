/** The rate of `map` with its histograms, over the rate without them. Runs alternate, in one process. */
import { TimeHistogram } from "../../lib/pool/task_record.ts";
import { open } from "../contenders/spindle.ts";
import { answer, rateOf } from "../measure.ts";
import { median } from "../statistics.ts";
import { rowsFor } from "../rows.ts";

const { observe } = TimeHistogram.prototype, pool = open(), { number } = rowsFor(1), ratios: Array<number> = [];
for (let round = 0; round < 5; round++) {
  TimeHistogram.prototype.observe = () => {};
  const without = await rateOf(pool, number, 300);
  TimeHistogram.prototype.observe = observe;
  ratios.push(await rateOf(pool, number, 300) / without);
}
answer({ ratio: median(ratios) });
