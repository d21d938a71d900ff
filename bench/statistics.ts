export function percentile(values: ReadonlyArray<number>, share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values: ReadonlyArray<number>): number => percentile(values, 0.5);
