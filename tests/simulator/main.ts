// deno task simulate [seeds] [first seed] [fault]. With one seed, it prints all that happens.
const { setImmediate } = globalThis.process.getBuiltinModule("node:timers"), { now } = Date, started = now();
await import("./runtime.ts");
const { simulate } = await import("./simulate.ts"), { Ledger } = await import("./ledger.ts");

const [seeds = 10_000, first = 1] = Deno.args.slice(0, 2).map(Number), fault = Deno.args[2];
if (![seeds, first].every(Number.isInteger)) {
  console.error(`Cannot simulate as the seeds must be integers: current value is ${JSON.stringify(Deno.args)}`);
  Deno.exit(2);
}
if (fault !== undefined) (await import("./faults.ts")).FAULTS[fault]();

let seed = first;
// Collecting the stacks of tasks' errors would take a fifth of the time.
if (seeds > 1) Error.stackTraceLimit = 0;

/** The real event loop gets a turn now and then, to collect garbage. */
function simulateSome() {
  for (const end = Math.min(seed + 100, first + seeds); seed < end; seed++) {
    const violation = simulate(seed, seeds === 1 ? console.log : undefined);
    if (violation === undefined) continue;
    console.error(
      `Seed ${seed} breaks a promise. To see how: deno task simulate 1 ${seed}\n${
        seeds > 1 ? violation.message : violation.stack
      }`,
    );
    Deno.exit(1);
  }
  if (seed < first + seeds) return setImmediate(simulateSome);
  const rate = Math.round(seeds / (now() - started) * 1000);
  console.log(`${seeds} seeds from ${first}: ok, at ${rate} a second`);
  for (const [what, count] of [...Ledger.seen].sort()) console.log(`${what}: ${count}`);
}
setImmediate(simulateSome);
