import process from "node:process";
import { isMainThread } from "node:worker_threads";
import { codec, defineTasks } from "@spindle/executor/task";

/** Two classes of one name, as a minifier makes them. */
export const [Cat, Dog] = ["meow", "woof"].map((sound) =>
  class Pet {
    speak() {
      return sound;
    }
  }
);

export const pets = defineTasks(import.meta, {
  speak: (pet) => pet.speak(),
  chorus: (animals) => animals.value.map((pet) => pet.speak()),
}, { classes: [Cat, Dog] });
export const others = defineTasks(import.meta, { adopt: (animals) => animals.value }, { classes: [Dog, Cat] });
const argvAtTopLevel = [...process.argv];
export const program = defineTasks(import.meta, { argvAtTopLevel: () => argvAtTopLevel });
export class Deposit {}
export class Withdrawal {}
export class Euros {}
export class Pounds {}
export class Unknown {}

const inOrder = <T>(list: Array<T>) => isMainThread ? list : list.toReversed();
/** Its lists differ in a thread, as a module's exports do under Vitest. */
export const ledger = defineTasks(import.meta, { book: (items) => [items.map((it) => it.constructor.name), items] }, {
  classes: [...isMainThread ? [Unknown] : [], ...inOrder([Deposit, Withdrawal])],
  codecs: inOrder([Euros, Pounds].map((type) => codec(type, () => 0, () => new type()))),
});

export const twins = defineTasks(import.meta, { twin: () => "served" });
