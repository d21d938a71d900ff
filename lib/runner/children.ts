/** A child's links, which only {@linkcode Children} may touch. */
export interface Sibling<T> {
  older: T | undefined;
  younger: T | undefined;
}

/** The subtasks that one parent waits for. It is a linked list, since a `Set` would cost a seventh of a tiny subtask. */
export class Children<T extends Sibling<T>> {
  #youngest: T | undefined = undefined;

  get hasAny(): boolean {
    return this.#youngest !== undefined;
  }

  add(child: T): void {
    child.older = this.#youngest;
    if (child.older !== undefined) child.older.younger = child;
    this.#youngest = child;
  }

  /** The child must be in the list. */
  delete(child: T): void {
    const { older, younger } = child;
    if (older !== undefined) older.younger = younger;
    if (younger !== undefined) younger.older = older;
    else this.#youngest = older;
    child.older = child.younger = undefined;
  }

  youngestFirst(): Array<T> {
    const all: Array<T> = [];
    for (let child = this.#youngest; child !== undefined; child = child.older) all.push(child);
    return all;
  }
}
