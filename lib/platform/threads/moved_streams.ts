/**
 * A web stream that was moved between threads never learns that the other thread has ended, and waits for good.
 * So the host puts a stream of its own in between, which it can fail.
 */
import { type Cancel, graceTimer } from "../time/timers.ts";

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
 * Passes a stream's calls through its link, whose failure fails the waiting call and goes to `stop`. With the thread
 * `beyond` it, the stream waits for the thread during each call. With the thread `before` it, it waits between them.
 */
function caller(
  link: Link,
  thread: "beyond" | "before",
  stop: (error: Error) => Promise<void>,
): <A>(call: Promise<A>) => Promise<A> {
  const during = thread === "beyond" ? 1 : -1, after = thread === "beyond" ? -1 : 1;
  if (thread === "before") link.countWait(1);
  // A call that is waiting holds the stream. Between calls nothing here does, so the stream can be collected.
  let fail: ((error: Error) => void) | undefined;
  link.failure.then((error) => {
    fail?.(error);
    stop(error).catch(() => {});
  });
  return <A>(call: Promise<A>) =>
    new Promise<A>((resolve, reject) => {
      fail = reject;
      link.countWait(during);
      call.finally(() => link.countWait(after)).then(resolve, reject);
    }).finally(() => fail = undefined);
}

function linkReadable(source: ReadableStream, link: Link, thread: "beyond" | "before"): ReadableStream {
  const reader = source.getReader(), pass = caller(link, thread, (error) => reader.cancel(error));
  reader.closed.then(link.end, link.end);
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { done, value } = await pass(reader.read());
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  }, { highWaterMark: 0 });
}

function linkWritable(sink: WritableStream, link: Link, thread: "beyond" | "before"): WritableStream {
  const writer = sink.getWriter(), pass = caller(link, thread, (error) => writer.abort(error));
  writer.closed.then(link.end, link.end);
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
