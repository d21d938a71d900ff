// One set of handlers under each of the options for classes. The module loads no Effect.
import { Buffer } from "node:buffer";
import path from "node:path";
import { codec, defineTasks, type Shared } from "@spindle/executor/task";

export class Open {
  size;
  constructor(size: number) {
    this.size = size;
  }
}

export class Money {
  #cents: number;
  constructor(cents: number) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}

export class Euros extends Money {}

export class WithCallback {
  size = 1;
  onChange = () => {};
}

export class Fragile {
  breaks;
  constructor(breaks: "encode" | "decode") {
    this.breaks = breaks;
  }
}

export class Declined extends Error {
  #code: number;
  constructor(code: number) {
    super("declined");
    this.#code = code;
  }
  code() {
    return this.#code;
  }
}

export class Counter {
  shown = 1;
  constructor() {
    Object.defineProperties(this, { hidden: { value: [7] }, bound: { value: () => 0 } });
  }
  isSelector(text: string) {
    return /[.#a-z]/.test(text);
  }
}

export class Expired extends DOMException {}

class Copying extends Error {
  get withoutSecrets() {
    return new Copying("copy");
  }
  get forLogs() {
    return new Copying("copy");
  }
}

const fail = (message: string) => {
  throw new RangeError(message);
};

const money = codec(Money, (money) => money.cents, (cents) => new Money(cents));
const euros = codec(Euros, (money) => money.cents, (cents) => new Euros(cents));
const callback = codec(WithCallback, ({ size }) => size, (size) => Object.assign(new WithCallback(), { size }));
const fragile = codec(Fragile, ({ breaks }) => breaks === "encode" ? fail("no way out") : 0, () => fail("no way in"));

export const THROWERS = {
  path: () => path.join(5 as never),
  copying() {
    throw new Copying("original");
  },
  buffer: () => Buffer.alloc(-1),
  cluttered() {
    const error = Object.assign(new TypeError("cluttered", { cause: new Response() }), {
      code: "E_CLUTTER",
      retry() {},
      at: new Open(3),
      watcher: new WithCallback(),
      nested: { kept: [1], socket: new AbortController() },
      [Symbol("hint")]: 1,
    });
    throw Object.assign(error, { self: error });
  },
};

export const bare = defineTasks(import.meta, {
  echo: (value: unknown) => value,
  raise: (name: keyof typeof THROWERS) => THROWERS[name](),
  raiseFunction() {
    throw function oops() {};
  },
  *count(to: number) {
    for (let i = 0; i < to; i++) yield i;
  },
});
export const listing = defineTasks(import.meta, { listed: (value: unknown) => value }, {
  classes: [Open, Money, Expired, Counter],
});
export const plain = defineTasks(import.meta, { plain: (value: unknown) => value }, { instances: "plain" });
export const coding = defineTasks(import.meta, {
  coded: (value: unknown) => value,
  makeFragile: (breaks: "encode" | "decode") => new Fragile(breaks),
  *yieldFragile() {
    yield* [1, new Fragile("decode"), 3];
  },
  raiseWithCoded() {
    throw Object.assign(new Error("unpaid"), { kept: new Money(1), heir: new Euros(2), broken: new Fragile("decode") });
  },
}, { codecs: [money, callback, fragile, codec(Declined, (error) => error.code(), (code) => new Declined(code))] });
export const codingAll = defineTasks(import.meta, { allCoded: (value: unknown) => value }, { codecs: [money, euros] });
const origins = defineTasks(import.meta, { hrefOf: (url: Shared<URL>) => url.value.href }, {
  codecs: [codec(URL, (url) => url.origin, (origin) => new URL(origin))],
});
export const forwarding = defineTasks(import.meta, {
  forward: (url: Shared<URL>, { subtask }) => subtask(origins.hrefOf(url)),
});
export const inDollars = defineTasks(import.meta, { cents: (money: Shared<Money>) => money.value.cents }, {
  codecs: [codec(Money, (money) => money.cents / 100, (dollars) => new Money(dollars * 100))],
});
