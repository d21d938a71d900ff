/** A heavy part of the library, which is imported when it is first needed unless an entry point has brought it. */
export class OnDemand<T> {
  readonly #import: () => Promise<T>;
  #value: T | undefined;

  constructor(load: () => Promise<T>) {
    this.#import = load;
  }

  /** Absent until it has been loaded or given. */
  get value(): T | undefined {
    return this.#value;
  }

  give(value: T): void {
    this.#value = value;
  }

  async load(): Promise<T> {
    return this.#value ??= await this.#import();
  }
}
