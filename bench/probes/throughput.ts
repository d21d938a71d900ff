/** One pool's rate on each of the named rows: <pool> <threads> <tasks sent ahead> <rounds per µs> <row>… */
import process from "node:process";
import { type Contender, THREADS } from "../contenders/contender.ts";
import { answer, rateOf } from "../measure.ts";
import { PROMISE_ROWS } from "../promise_rows.ts";
import { REAL_ROWS } from "../real_rows.ts";
import { rowsFor } from "../rows.ts";

const [name, threads, ahead, roundsPerMicro, ...keys] = process.argv.slice(2);
const contender: Contender = (await import(`../contenders/${name}.ts`)).open(Number(threads), Number(ahead));
const rows = { ...rowsFor(Number(roundsPerMicro)), ...PROMISE_ROWS, ...REAL_ROWS }, rates: Record<string, number> = {};
for (let i = 0; i < 20; i++) await contender.play(rows.short, 500); // Every thread is up before the clock starts.
for (const key of keys) {
  // Each thread compiles its own hot code, so more threads take longer to warm up.
  for (let warm = THREADS; warm < Number(threads); warm += THREADS) await rateOf(contender, rows[key]);
  // A library's code takes longer to be compiled than a pool's.
  if (key in REAL_ROWS) await rateOf(contender, rows[key], 1500);
  rates[key] = await rateOf(contender, rows[key]);
}
answer(rates);
