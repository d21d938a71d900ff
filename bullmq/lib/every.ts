/** Calls `round` with a pause of `millis` before each call, until the returned function is called. */
export function every(millis: number, round: () => Promise<unknown>): () => void {
  let stopped = false;
  const pause = (): ReturnType<typeof setTimeout> =>
    setTimeout(async () => {
      await round();
      if (!stopped) timer = pause();
    }, millis);
  let timer = pause();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
