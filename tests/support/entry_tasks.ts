import process from "node:process";
import { defineTasks } from "@spindle/executor/task";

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
export const twins = defineTasks(import.meta, { twin: () => "served" });
