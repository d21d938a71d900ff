import * as Config from "effect/Config";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { codec, defineTasks } from "@spindle/executor/task";

export class Odd extends Data.TaggedError("Odd") {}
export class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}
export class Debt extends Money {}
/** A minifier gives these two one name. */
export const [Left, Right] = [
  (() => {
    class Side {}
    return Side;
  })(),
  (() => {
    class Side {}
    return Side;
  })(),
];

const money = codec(Money, (it) => it.cents, (cents) => cents < 0 ? new Debt(cents) : new Money(cents));

export const tasks = defineTasks(import.meta, {
  echo: (value) => value,
  halve: (n) => n % 2 === 0 ? Effect.succeed(n / 2) : Effect.fail(new Odd({ n })),
  setting: () => Config.String("NO_SUCH_SETTING"),
  async count(depth, { subtask }) {
    if (depth === 0) return 1;
    const [a, b] = await Promise.all([subtask(tasks.count(depth - 1)), subtask(tasks.count(depth - 1))]);
    return a + b;
  },
  strays: (_, { subtask }) => subtask(unserved.stray()),
  throws() {
    throw new RangeError("too far");
  },
  spin() {
    for (;;);
  },
}, { classes: [Odd, Left, Right], codecs: [money] });

export const unserved = defineTasks(import.meta, { stray: () => 1 });
