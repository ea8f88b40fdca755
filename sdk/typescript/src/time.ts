/** Waits `seconds`, or until `signal` aborts. It never throws, so look at the signal afterwards. */
export function pause(seconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : seconds * 1000);
    signal?.addEventListener("abort", end);
  });
}

/** Seconds to wait after so many failures in a row: doubling from a quarter of a second to five, with jitter. */
export function backOff(failures: number): number {
  return Math.min(0.25 * 2 ** (failures - 1), 5) * (0.75 + Math.random() / 2);
}
