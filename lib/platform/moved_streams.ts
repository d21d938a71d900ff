/**
 * A web stream that was moved between threads never learns that the other thread has ended, and waits for good.
 * So the host puts a stream of its own in between, which it can fail.
 */
import { type Cancel, graceTimer } from "./timers.ts";

/** All that an ended thread sent is on its port by then. A stream that waits this long for it has had the last. */
const SILENCE_MILLIS = 50;

/** One stream's dealings with the thread. */
class Link {
  readonly #failure = Promise.withResolvers<Error>();
  readonly #onEnd: () => void;
  #error: Error | undefined;
  #waits = 0;
  #cancelSilence: Cancel | undefined;

  constructor(onEnd: () => void) {
    this.#onEnd = onEnd;
  }

  /** Settles once the stream has waited in vain for a thread that has ended. */
  get failure(): Promise<Error> {
    return this.#failure.promise;
  }

  /** Notes that the stream starts or stops waiting for the thread. */
  countWait(change: 1 | -1): void {
    this.#waits += change;
    this.#listen();
  }

  threadEnded(error: Error): void {
    this.#error = error;
    this.#listen();
  }

  readonly end = (): void => {
    this.#waits = -Infinity;
    this.#listen();
    this.#onEnd();
  };

  #listen(): void {
    const error = this.#error;
    this.#cancelSilence?.();
    if (error === undefined || this.#waits <= 0) return;
    this.#cancelSilence = graceTimer(SILENCE_MILLIS, () => {
      this.#failure.resolve(error);
      this.end();
    });
  }
}

/**
 * With the thread `beyond` it, the stream waits for the thread during each call. With the thread `before` it, it
 * waits between them.
 */
function caller(link: Link, thread: "beyond" | "before"): <A>(call: Promise<A>) => Promise<A> {
  const [start, stop] = thread === "beyond" ? [1, -1] as const : [-1, 1] as const;
  if (thread === "before") link.countWait(1);
  return (call) => {
    link.countWait(start);
    return call.finally(() => link.countWait(stop));
  };
}

function linkReadable(source: ReadableStream, link: Link, thread: "beyond" | "before"): ReadableStream {
  const reader = source.getReader(), during = caller(link, thread);
  reader.closed.then(link.end, link.end);
  // A read that is waiting holds the controller. Between reads nothing here does, so the stream can be collected.
  let fail: ((error: Error) => void) | undefined;
  link.failure.then((error) => {
    fail?.(error);
    reader.cancel(error).catch(() => {});
  });
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { done, value } = await new Promise<ReadableStreamReadResult<unknown>>((resolve, reject) => {
        fail = reject;
        during(reader.read()).then(resolve, reject);
      }).finally(() => fail = undefined);
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  }, { highWaterMark: 0 });
}

function linkWritable(sink: WritableStream, link: Link, thread: "beyond" | "before"): WritableStream {
  const writer = sink.getWriter(), during = caller(link, thread);
  writer.closed.then(link.end, link.end);
  let fail: ((error: Error) => void) | undefined;
  link.failure.then((error) => {
    fail?.(error);
    writer.abort(error).catch(() => {});
  });
  const pass = (call: Promise<void>): Promise<void> =>
    new Promise<void>((resolve, reject) => {
      fail = reject;
      during(call).then(resolve, reject);
    }).finally(() => fail = undefined);
  return new WritableStream({
    write: (chunk) => pass(writer.write(chunk)),
    close: () => pass(writer.close()),
    abort: (reason) => pass(writer.abort(reason)),
  });
}

/** The streams that have been moved into or out of one thread, and have not ended. */
export class MovedStreams {
  readonly #in = new Set<Link>();
  readonly #out = new Set<Link>();
  readonly #dropped = new FinalizationRegistry<Link>((link) => link.end());
  readonly #onLastOut: () => void;

  constructor(onLastOut: () => void) {
    this.#onLastOut = onLastOut;
  }

  /** True while the host may still read or write a stream that the thread serves. */
  get areServed(): boolean {
    return this.#out.size > 0;
  }

  /** What to send to the thread in place of `value`. */
  entering<T>(value: T): T {
    if (value instanceof ReadableStream) return linkReadable(value, this.#link(this.#in), "before") as T;
    return value instanceof WritableStream ? linkWritable(value, this.#link(this.#in), "before") as T : value;
  }

  /** What to give the host in place of `value`, which came from the thread. */
  leaving(value: unknown): unknown {
    if (value instanceof TransformStream) {
      const [readable, writable] = [value.readable, value.writable].map((side) => ({ value: this.leaving(side) }));
      return Object.defineProperties(value, { readable, writable });
    }
    if (!(value instanceof ReadableStream || value instanceof WritableStream)) return value;
    const link = this.#link(this.#out);
    const own = value instanceof ReadableStream
      ? linkReadable(value, link, "beyond")
      : linkWritable(value, link, "beyond");
    this.#dropped.register(own, link);
    return own;
  }

  threadEnded(thread: string): void {
    const error = new Error(`Cannot go on with a moved stream as thread ${JSON.stringify(thread)} has ended`);
    for (const link of [...this.#in, ...this.#out]) link.threadEnded(error);
  }

  #link(links: Set<Link>): Link {
    const link: Link = new Link(() =>
      links.delete(link) && links === this.#out && !this.areServed && this.#onLastOut()
    );
    links.add(link);
    return link;
  }
}
