/** Runs the agent's own code at most once for an approval. */

import type { Visto } from "./client.js";
import { isTransient, NothingDone, UnreportedError } from "./errors.js";
import { stringifyJson } from "./json.js";
import { pause } from "./time.js";
import type { ApprovalRequest, CallOptions, Content, Seen } from "./types.js";

/** `content` is as approved, with any edit by the reviewer. Pass the key to a receiver that deduplicates. */
export type Act<T> = (content: Content, idempotencyKey: string) => T | Promise<T>;

export interface GuardOptions extends CallOptions {
  /** Seconds after which a claim with no result makes the request `unknown`. Default: 60. */
  lease?: number;
}

/** The gate keeps 64 KiB. Cutting here stops a huge answer from making the report too large. */
const MAX_RESPONSE_LENGTH = 64 * 1024;

export async function guard<T>(
  visto: Visto,
  seen: Seen,
  act: Act<T>,
  { lease = 60, signal }: GuardOptions,
): Promise<T> {
  const claim = new Claim(visto, seen, crypto.randomUUID(), lease);
  const request = await claim.take(signal);
  let value: T;
  try {
    value = await act(request.content, request.delivery.idempotency_key);
  } catch (error) {
    await claim.reportError(error);
    throw error;
  }
  try {
    await claim.report("sent", value);
  } catch (cause) {
    throw new UnreportedError(request.id, claim.id, value, cause);
  }
  return value;
}

/** One try at performing a request. If no result reaches the gate, it lapses and the request is `unknown`. */
export class Claim {
  readonly id: string;
  readonly #visto: Visto;
  readonly #seen: Seen;
  readonly #lease: number;
  readonly #lapsesAt: number;

  constructor(visto: Visto, seen: Seen, id: string, lease: number) {
    this.id = id;
    this.#visto = visto;
    this.#seen = seen;
    this.#lease = lease;
    this.#lapsesAt = performance.now() + lease * 1000;
  }

  take(signal: AbortSignal | undefined): Promise<ApprovalRequest> {
    return this.#visto.claim(this.#seen, this.id, { lease: this.#lease, signal });
  }

  /** Keeps trying while the claim lasts, so that a restart of the gate leaves no doubt. */
  async report(result: "sent" | "failed" | "unknown", response: unknown): Promise<void> {
    for (;;) {
      try {
        await this.#visto.report(this.#seen.id, this.id, result, { response: describe(response) });
        return;
      } catch (error) {
        if (!isTransient(error) || performance.now() >= this.#lapsesAt) throw error;
        await pause(1);
      }
    }
  }

  /** Never throws: the code's own error matters more, and a claim with no result ends as `unknown`. */
  async reportError(error: unknown): Promise<void> {
    // Reviewers read this, and any other error's message may quote a credential.
    const report =
      error instanceof NothingDone
        ? this.report("failed", error.message)
        : this.report("unknown", error instanceof Error ? error.name : undefined);
    await report.catch(() => undefined);
  }
}

function describe(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  try {
    return (typeof value === "string" ? value : stringifyJson(value)).slice(0, MAX_RESPONSE_LENGTH).toWellFormed();
  } catch {
    // A value with no JSON form must not stop a success from being recorded.
    return undefined;
  }
}
