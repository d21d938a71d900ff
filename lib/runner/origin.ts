import * as Context from "effect/Context";
import type { Kind } from "../channel/protocol.ts";
import type { Run } from "./run.ts";

interface TaskOrigin {
  readonly run: Run;
  /** The kind of its log entries. */
  readonly kind: Kind;
  /** True once its layer has been built. What kept this context then serves every task, not that one. */
  isBuilt: boolean;
  /** Sends the spans and metrics that are waiting. */
  readonly link: { flush(): void };
}

/** The task that a fiber belongs to, or that caused its layer to be built. */
export const Origin: Context.Reference<TaskOrigin | undefined> = Context.Reference<TaskOrigin | undefined>(
  "@spindle/executor/Origin",
  { defaultValue: () => undefined },
);
