/** Pulls continuations and keeps each one's lease alive while its handler runs. */

import type { Visto } from "./client.js";
import { isTransient, LeaseLostError } from "./errors.js";
import { checkRange } from "./settings.js";
import { backOff, pause } from "./time.js";
import type { Completion, Continuation, LeasedContinuation } from "./types.js";

/** Returning nothing means `continued`, and throwing means `retry`. `signal` aborts if the lease is lost. */
export type Handler = (
  continuation: Continuation,
  lease: { signal: AbortSignal },
) => Completion | void | Promise<Completion | void>;

export interface WorkOptions {
  /** Abort it to stop. Handlers that are running finish first. */
  signal?: AbortSignal;
  /** How many threads are handled at once. Default: 8. */
  concurrency?: number;
  /** Seconds until a dead worker's continuations are offered again. Default: 30. */
  lease?: number;
  /** Told of every error that the worker survives. Default: `console.error`. */
  onError?: (error: unknown, continuation?: Continuation) => void;
}

const POLL_SECONDS = 30;

/**
 * Hands each of the agent's continuations to `handler`, at least once, until `signal` aborts. It outlasts an outage
 * of the gate, and rejects only when the gate refuses it, as for a revoked key.
 */
export async function work(visto: Visto, handler: Handler, options: WorkOptions = {}): Promise<void> {
  const { signal, onError = (error) => console.error("visto:", error) } = options;
  const concurrency = checkRange("concurrency", options.concurrency ?? 8, 1, 100);
  const lease = checkRange("lease", options.lease ?? 30, 1, 86_400);
  const running = new Set<Promise<void>>();

  const tell = (error: unknown, continuation?: Continuation): void => {
    try {
      onError(error, continuation);
    } catch (second) {
      console.error("visto: onError threw", second, "about", error);
    }
  };

  const handle = async (leased: LeasedContinuation): Promise<void> => {
    const { lease_token: _token, ...continuation } = leased;
    const [done, lost] = [new AbortController(), new AbortController()];
    const renewing = renew(visto, leased, lease, done.signal).catch((error: unknown) => lost.abort(error));
    let completion: Completion = { result: "retry" };
    try {
      completion = (await handler(continuation, { signal: lost.signal })) ?? { result: "continued" };
    } catch (error) {
      tell(error, continuation);
    }
    await visto.completeContinuation(leased, completion).catch((error: unknown) => tell(error, continuation));
    done.abort();
    await renewing;
  };

  try {
    for (let failures = 0; !signal?.aborted;) {
      if (running.size >= concurrency) {
        await Promise.race(running);
        continue;
      }
      try {
        for (const leased of await visto.claimContinuations({
          wait: POLL_SECONDS,
          max: concurrency - running.size,
          lease,
          signal,
        })) {
          const task: Promise<void> = handle(leased).finally(() => running.delete(task));
          running.add(task);
        }
        failures = 0;
      } catch (error) {
        if (signal?.aborted) break;
        if (!isTransient(error)) throw error;
        tell(error);
        await pause(backOff(++failures), signal);
      }
    }
  } finally {
    await Promise.all(running);
  }
}

/** Extends the lease until `done`. Throws once it is lost, or has run out with the gate unreachable. */
async function renew(visto: Visto, leased: LeasedContinuation, lease: number, done: AbortSignal): Promise<void> {
  let heldUntil = performance.now() + lease * 1000;
  for (await pause(lease / 3, done); !done.aborted; await pause(lease / 3, done)) {
    const askedAt = performance.now();
    const lapse = AbortSignal.timeout(Math.max(0, Math.ceil(heldUntil - askedAt)));
    try {
      await visto.extendContinuation(leased, lease, { signal: AbortSignal.any([done, lapse]) });
      heldUntil = askedAt + lease * 1000;
    } catch (cause) {
      if (lapse.aborted || performance.now() >= heldUntil)
        throw new LeaseLostError(
          { code: "lease_lost", detail: "The lease ran out before it could be renewed." },
          { cause },
        );
      if (!done.aborted && !isTransient(cause)) throw cause;
    }
  }
}
