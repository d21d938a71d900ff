/** Without these, buffers that nothing needs pile up to gigabytes, since V8 sees no reason to collect them. */

const LEAST_BYTES = 2 ** 14, MOST_BYTES = 2 ** 26, BYTES_PER_CHECK = 2 ** 25;

let received = 0;

/** V8 does not count shared memory. Keep this for as long as a shared buffer, to count in its place. It stays empty. */
export function ballastFor(bytes: number): ArrayBuffer | undefined {
  return bytes < LEAST_BYTES ? undefined : new ArrayBuffer(Math.min(bytes, MOST_BYTES));
}

/** V8 weighs its buffers only when it makes one, which a thread that is sent all of its own never does. */
export function countReceived(bytes: number): void {
  if ((received += bytes) < BYTES_PER_CHECK) return;
  received = 0;
  ballastFor(LEAST_BYTES);
}

/** A buffer that is moved on leaves nothing to collect. */
export function countMovedOn(bytes: number): void {
  received = Math.max(0, received - bytes);
}
