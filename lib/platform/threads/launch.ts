/** How a thread that was started from a program's own entry knows that. */

export const LAUNCH_KEY = "@spindle/executor/launch";

/** What is to run: a pool's thread, a child process's main thread, or its guard. */
export type Role = "thread" | "child" | "guard";

/** The module that imports an entry, as the entry's copy of Spindle sees it. */
export interface Launch {
  readonly role: Role;
  readonly entry: string;
  /** Gives it the role's program, to be called once the entry's top level has ended. */
  offer(main: (data: never) => unknown): void;
}

/** Set in a thread that was started from an entry. */
export let launch: Launch | undefined = Reflect.get(globalThis, Symbol.for(LAUNCH_KEY));

/** A browser's Worker starts with the entry itself, so nothing has left a launch there. */
export function launchInBrowser(): void {
  launch = { role: "thread", entry: location.href, offer() {} };
}
