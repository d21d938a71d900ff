/** The one handler: a small object, or a text of that length. */
export function work({ n, length }) {
  return length === 0 ? { n, square: n * n } : String(n).padEnd(length, "spindle ");
}

/** What BullMQ's threads call. */
export default (job) => work(job.data);
