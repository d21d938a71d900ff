/**
 * How a listed class is named between threads: `Name#place`, or `#place` by a thread that was started from an entry.
 * The name decides, since two threads may build a list in different orders. But an entry may be another bundle than
 * the host, where a minifier has chosen other names, so to and from its threads the place does.
 */
import type { Classes } from "../definition.ts";
import { launch } from "../platform/threads/launch.ts";

export function labelOf({ labels, places }: Classes, prototype: object): string {
  return (launch === undefined ? labels : places).get(prototype)!;
}

/** The prototype that a label stands for, or a name, which is how a class is stored. */
export function classOf({ prototypes }: Classes, label: string): object | undefined {
  const prototype = prototypes.get(label);
  if (prototype !== undefined) return prototype;
  return prototypes.get(launch === undefined ? nameIn(label) : label.slice(nameIn(label).length));
}

/** True if the thread that wrote a label may have other names for its classes than this one. */
export function namesMayDiffer(label: string): boolean {
  return launch !== undefined || nameIn(label) === "";
}

/** Empty for a place alone. */
export function nameIn(label: string): string {
  const end = label.lastIndexOf("#");
  return end < 0 ? label : label.slice(0, end);
}
