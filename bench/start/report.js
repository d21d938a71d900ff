/** Prints the result, and the process's peak memory in kilobytes. */
export function report(result) {
  console.log(String(result), String(globalThis.process.resourceUsage().maxRSS));
}
