/** Spindle beside its peers. */
import { THREADS } from "./contenders/contender.ts";
import { aim, figure, type Launcher, printTable, probe } from "./probe.ts";
import type { Row } from "./rows.ts";

/** Each peer runs with one task per thread at a time, and with this many sent ahead. Its better figure counts. */
const AHEAD = 128;
const THREAD_PEERS = ["piscina", "tinypool", "poolifier"];

/** Tasks per second by pool, for one row. */
export interface Result {
  readonly key: string;
  readonly label: string;
  readonly rates: Record<string, number>;
}

type Api = "spindle" | "promises" | "promises_processes";

/** Rows that make one table. */
export interface Comparison {
  readonly title: string;
  /** The contender that stands for Spindle, in all rows or in the one of a key. */
  readonly api: Api | ((key: string) => Api);
  /** Their contenders, if not the pools of threads. */
  readonly peers?: ReadonlyArray<string>;
  readonly rows: Record<string, Row>;
  readonly showsNoPool?: boolean;
  /** For a runtime other than Deno. */
  readonly launch?: Launcher;
}

export async function compare(
  { title, api, peers: names = THREAD_PEERS, rows, showsNoPool, launch }: Comparison,
  roundsPerMicro: number,
): Promise<Array<Result>> {
  const keys = Object.keys(rows), bareKeys = keys.filter((key) => rows[key].ofBare);
  const args = (
    name: string,
    ahead: number,
    which = keys,
  ) => ["throughput", name, THREADS, ahead, roundsPerMicro, ...which];
  const apiOf = typeof api === "string" ? () => api : api;
  const rates = await probe<string>({
    ...Object.fromEntries([...Map.groupBy(keys, apiOf)].map(([name, own]) => [name, args(name, 1, own)])),
    ...bareKeys.length > 0 && { bare: args("bare", 1, bareKeys) },
    ...showsNoPool && { none: args("none", 1) },
    ...Object.fromEntries(names.flatMap((peer) => [[peer, args(peer, 1)], [`${peer} ahead`, args(peer, AHEAD)]])),
  }, launch);

  const table = [[
    "Tasks per second",
    "Spindle",
    ...names.map((name) => name.split("_")[0]),
    ...showsNoPool ? ["No pool"] : [],
    "Ratio",
    "Target",
  ]];
  const results = keys.map((key): Result => {
    const { label, target, ofBare } = rows[key], own = rates[apiOf(key)][key];
    const peers = names.map((peer) => Math.max(rates[peer][key], rates[`${peer} ahead`][key]));
    const ratio = own / (ofBare ? rates.bare[key] : Math.max(...peers));
    const show = (value: number): string => ofBare ? `${figure(value * 100)}% of bare threads` : `${figure(value)}×`;
    table.push([
      label,
      ...[own, ...peers, ...showsNoPool ? [rates.none[key]] : []].map(figure),
      show(ratio),
      aim(ofBare ? `${target * 100}%` : show(target), ratio >= target),
    ]);
    return { key, label, rates: Object.fromEntries([["Spindle", own], ...names.map((peer, i) => [peer, peers[i]])]) };
  });
  printTable(`${title}, in pools of ${THREADS}. The ratio is to the fastest peer.`, table);
  return results;
}
