import process from "node:process";

/** Lets the process live through unhandled rejections of one kind. A listener takes all, so this throws the rest. */
export function ignoreUnhandled(isHarmless: (reason: unknown) => boolean): void {
  process.on("unhandledRejection", (reason) => {
    if (!isHarmless(reason) && process.listenerCount("unhandledRejection") === 1) throw reason;
  });
}
