/** Runs `run` while no other holder of `thread` runs. `signal` gives up the wait, and has no effect after it. */
export type ThreadLock = <T>(thread: string, run: () => Promise<T>, signal?: AbortSignal) => Promise<T>;

/** For a bot and a resumer in one single process. First come, first served. */
export function processLock(): ThreadLock {
  const last = new Map<string, Promise<unknown>>();
  return async (thread, run, signal) => {
    signal?.throwIfAborted();
    const earlier = last.get(thread);
    const [done, gaveUp] = [Promise.withResolvers<void>(), Promise.withResolvers<never>()];
    // Whoever comes next must also outwait `earlier`, in case we give up.
    const ours: Promise<unknown> = Promise.all([earlier, done.promise]).then(
      () => last.get(thread) === ours && last.delete(thread),
    );
    last.set(thread, ours);
    const giveUp = (): void => gaveUp.reject(signal?.reason);
    signal?.addEventListener("abort", giveUp);
    try {
      await Promise.race([earlier, gaveUp.promise]);
      return await run();
    } finally {
      signal?.removeEventListener("abort", giveUp);
      done.resolve();
    }
  };
}
