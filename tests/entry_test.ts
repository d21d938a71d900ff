// A thread's entry, without a bundler. tests/install/bundles.ts has the rest.
import { assertEquals, assertInstanceOf, assertStringIncludes } from "@std/assert";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { Exit, Layer } from "effect";
import { defineTasks, InvalidConfig, NotCloneable, share, StartFailed, ThreadFactory } from "@spindle/executor";
import { TaskCodec } from "@spindle/executor/remote";
import { serveTasks } from "@spindle/executor/thread";
import {
  Cat,
  Deposit,
  Dog,
  Euros,
  ledger,
  others,
  pets,
  Pounds,
  program,
  twins,
  Unknown,
  Withdrawal,
} from "./support/entry_tasks.ts";
import { defectOf, failsWith, test } from "./support/harness.ts";

const entryThat = (does: string) => new URL(`./support/entry.ts?${does}`, import.meta.url);
const stranger = defineTasks(import.meta, { twin: () => "stranger" });

for (const kind of ["stoppable", "web", "process"] as const) {
  test(`an entry serves its tasks by name, and no others (${kind})`, function* ({ makePool }) {
    const pool = yield* makePool({ factory: ThreadFactory[kind]({ entry: entryThat("serves") }), threadData: null });
    assertEquals([yield* pool.run(pets.speak(new Dog())), yield* pool.run(twins.twin())], ["woof", "served"]);
    assertStringIncludes((yield* failsWith(pool.run(others.adopt(0)), StartFailed)).message, "'serveTasks'");
    assertStringIncludes((yield* failsWith(pool.run(stranger.twin()), StartFailed)).message, "two tasks of this name");
  });

  test(`an entry's top level has the host's arguments (${kind})`, function* ({ makePool }) {
    const pool = yield* makePool({ factory: ThreadFactory[kind]({ entry: entryThat("serves") }), threadData: null });
    assertEquals(yield* pool.run(program.argvAtTopLevel()), process.argv);
  });

  test(`an entry that goes wrong says how (${kind})`, function* ({ makePool }) {
    const expected = {
      nothing: "does not call serveTasks",
      hushes: "The setup failed",
      twice: "must have distinct names",
      handlers: "sets from 'defineTasks'",
      pool: "Cannot create pool from the top level",
    };
    for (const [does, text] of Object.entries(expected)) {
      const pool = yield* makePool({ factory: ThreadFactory[kind]({ entry: entryThat(does) }), threadData: null });
      assertStringIncludes((yield* failsWith(pool.run(pets.speak(new Dog())), StartFailed)).message, text);
    }
  });
}

test("an entry is a URL or an absolute path, and on the host serveTasks does nothing", function* ({ makePool }) {
  serveTasks(twins, stranger);
  const pool = yield* makePool({ factory: ThreadFactory.stoppable({ entry: fileURLToPath(entryThat("")) }) });
  assertEquals(yield* pool.run(pets.speak(new Cat())), "meow");
  const relative = { entry: "./thread.js" }, text = "'entry' must be a URL or an absolute path";
  assertStringIncludes((yield* defectOf(Layer.build(ThreadFactory.stoppable(relative)))).message, text);
  assertStringIncludes((yield* failsWith(Layer.build(ThreadFactory.process(relative)), InvalidConfig)).message, text);
});

test(
  "without an entry, a thread may list the classes in another order, and refuses one that it lacks",
  function* (kit) {
    const pool = yield* kit.makePool(), types = [Deposit, Withdrawal, Euros, Pounds];
    const [names, items] = yield* pool.run(ledger.book(types.map((type) => new type())));
    assertEquals([names, items.map((it) => it.constructor)], [types.map(({ name }) => name), types]);
    const { message } = yield* failsWith(pool.run(ledger.book([new Unknown()])), NotCloneable);
    assertStringIncludes(message, `The class "Unknown" is not in the task's 'classes'`);
  },
);

test(
  "classes of one name cross threads, also in a share that two task sets list in other orders",
  function* ({ makePool }) {
    const pool = yield* makePool(), animals = share([new Cat(), new Dog()]);
    const [cat, dog] = yield* pool.run(others.adopt(animals));
    assertInstanceOf(cat, Cat);
    assertInstanceOf(dog, Dog);
    assertEquals(yield* (yield* makePool()).run(pets.chorus(animals)), ["meow", "woof"]);
    const { failure } = TaskCodec.of(pets.speak(cat)).storeExit(Exit.succeed(cat), 1000) as never;
    assertStringIncludes(atob(failure[0].value.bytes), 'one of two classes named "Pet"');
  },
);
