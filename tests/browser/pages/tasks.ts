import { defineActor, defineTasks, transfer } from "@spindle/executor/task";

export class Point {
  x = 3;
  get double() {
    return 2 * this.x;
  }
}

const spin = (millis: number) => {
  for (const end = Date.now() + millis; Date.now() < end;);
};
let runs = 0;

export const tasks = defineTasks(import.meta, {
  echo: (value) => value,
  whoAmI: (_, { threadName }) => threadName,
  /** It is tiny, unless it is told to spin. */
  mostlyTiny: ({ id, millis = 0 }) => (millis > 0 && spin(millis), runs++, id),
  /** It is tiny too, but for three of its inputs. */
  mostlyDeaf(how, context) {
    if (how === "loops") { while (!context.interrupted()); }
    if (how === "computes") spin(600);
    if (how !== "leavesSubtask") return how;
    context.subtask(tasks.cleanUp(undefined));
    return context.subtask(tasks.echo(how)).then(() => context.subtask(tasks.echo(how)));
  },
  runs: () => runs,
  compute: (millis, { threadName }) => (spin(millis), threadName),
  untilInterrupted(started, { interrupted }) {
    for (started(); !interrupted(););
  },
  async cleanUp(started, { signal }) {
    await new Promise((resolve) => (signal.onabort = resolve, started?.()));
    if (started) await new Promise((resolve) => setTimeout(resolve, 300));
  },
  throws: function thrower() {
    throw new RangeError("no");
  },
  crash(how) {
    if (how === "close") return close();
    if (how === "throw") setTimeout(() => JSON.parse("boom"));
    if (how === "reject") Promise.reject(new Error("boom"));
    return new Promise(() => {});
  },
  leaveLoop: () => void setTimeout(spin, 20, Infinity),
  report({ steps, progress }) {
    for (let step = 0; step < steps; step++) progress(step);
  },
  /** Only the host can end this, and only if it has both calls. */
  reportThenSpin({ progress }) {
    progress("first"), progress("second"), spin(Infinity);
  },
  halves: (millis, { subtask }) => Promise.all([0, 1].map(() => subtask(tasks.compute(millis)))),
  fill: ({ xs, from, to }) => void xs.fill(7, from, to),
  invert(image) {
    image.data.forEach((byte, i) => image.data[i] = 255 - byte);
    return transfer(image, [image.data.buffer]);
  },
  paint(canvas) {
    Object.assign(canvas.getContext("2d"), { fillStyle: "#ff0000" }).fillRect(0, 0, 2, 2);
    const bitmap = canvas.transferToImageBitmap();
    return transfer({ bitmap }, [bitmap]);
  },
  paintElsewhere: (canvas, { subtask }) => subtask(tasks.paint(transfer(canvas, [canvas]))),
  read: async (file) => [file.name, await file.text(), new Blob(["back"])],
  shout({ words }) {
    const loud = words.pipeThrough(new TransformStream({ transform: (word, to) => to.enqueue(word.toUpperCase()) }));
    return transfer({ loud }, [loud]);
  },
  postsItself: () => void postMessage(["not", "a", "parcel"]),
  inEffect: async (n) => (await import("effect/Option")).some(n),
}, { classes: [Point] });

export const Counter = defineActor(import.meta, "Counter", () => {
  let count = 0;
  return { add: (n) => count += n };
});
