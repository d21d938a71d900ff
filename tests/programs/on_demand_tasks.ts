import * as Config from "effect/Config";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as HashMap from "effect/HashMap";
import { defineTasks } from "@spindle/executor/task";

class Late extends Data.TaggedError("Late") {}

export const tasks = defineTasks(import.meta, {
  nothing() {},
  table: (n: number) => HashMap.make(["n", n]),
  late: () => Effect.fail(new Late()),
  unset: () => Config.String("SPINDLE_HAS_NO_SUCH_VARIABLE"),
  *tables() {
    yield HashMap.make(["n", 1]);
  },
});
