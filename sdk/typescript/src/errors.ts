/** One class for each stable error code. */

import type { State } from "./types.js";

export interface Problem {
  status?: number;
  code: string;
  detail: string;
  state?: State;
  request?: string;
  errors?: { field: string; problem: string }[];
}

export class VistoError extends Error {
  override name = "VistoError";
  readonly code: string;
  /** Absent when no answer came. */
  readonly status: number | undefined;
  /** The request's state, with a conflict. */
  readonly state: State | undefined;
  /** Every bad field, with `invalid`. */
  readonly errors: { field: string; problem: string }[];

  constructor(problem: Problem, options?: ErrorOptions) {
    super(problem.detail, options);
    this.code = problem.code;
    this.status = problem.status;
    this.state = problem.state;
    this.errors = problem.errors ?? [];
  }
}

/**
 * The change widens access, and waits for a second administrator. What it takes away is in force. Once it is approved,
 * repeat a call that gives a key to get that key.
 */
export class AwaitingApprovalError extends VistoError {
  override name = "AwaitingApprovalError";
  /** The id of the request in which it waits. */
  readonly request: string | undefined;

  constructor(problem: Problem, options?: ErrorOptions) {
    super(problem, options);
    this.request = problem.request;
  }
}

export class MalformedError extends VistoError {
  override name = "MalformedError";
}
export class UnauthenticatedError extends VistoError {
  override name = "UnauthenticatedError";
}
export class ForbiddenError extends VistoError {
  override name = "ForbiddenError";
}
export class NotFoundError extends VistoError {
  override name = "NotFoundError";
}
export class TooLargeError extends VistoError {
  override name = "TooLargeError";
}
export class InvalidError extends VistoError {
  override name = "InvalidError";
}
export class RateLimitedError extends VistoError {
  override name = "RateLimitedError";
}
/** The gate could not be reached or could not serve. A write may have happened, and is safe to repeat. */
export class UnavailableError extends VistoError {
  override name = "UnavailableError";
}

/** Any 409: the request is not as the call supposed. */
export class ConflictError extends VistoError {
  override name = "ConflictError";
}
export class ExpiredError extends ConflictError {
  override name = "ExpiredError";
}
export class StaleDigestError extends ConflictError {
  override name = "StaleDigestError";
}
export class WrongStateError extends ConflictError {
  override name = "WrongStateError";
}
export class KeyConflictError extends ConflictError {
  override name = "KeyConflictError";
}
export class LeaseLostError extends ConflictError {
  override name = "LeaseLostError";
}
/** A pause holds the request. Its `outcome` is `approved` again when that ends. */
export class PausedError extends ConflictError {
  override name = "PausedError";
}

/** A pushed continuation that the gate did not sign just now. */
export class BadWebhookError extends Error {
  override name = "BadWebhookError";
}

/** Guarded code ran to its end, but the gate did not take the result. Do not run it again. */
export class UnreportedError extends Error {
  override name = "UnreportedError";
  /** For a later `visto.report(id, claim_id, "sent")`. */
  readonly claim_id: string;
  /** What the code returned. */
  readonly value: unknown;

  constructor(id: string, claimId: string, value: unknown, cause: unknown) {
    super(`${id} was carried out, but the gate did not take the result. Report it, or have a person resolve it.`, {
      cause,
    });
    this.claim_id = claimId;
    this.value = value;
  }
}

/** Throw this from guarded code to say that surely nothing was done. The request becomes `failed`, not `unknown`. */
export class NothingDone extends Error {
  override name = "NothingDone";
}

const CLASSES = new Map<string, typeof VistoError>([
  ["awaiting_approval", AwaitingApprovalError],
  ["malformed", MalformedError],
  ["unauthenticated", UnauthenticatedError],
  ["forbidden", ForbiddenError],
  ["not_found", NotFoundError],
  ["too_large", TooLargeError],
  ["invalid", InvalidError],
  ["rate_limited", RateLimitedError],
  ["unavailable", UnavailableError],
  ["expired", ExpiredError],
  ["stale_digest", StaleDigestError],
  ["wrong_state", WrongStateError],
  ["key_conflict", KeyConflictError],
  ["lease_lost", LeaseLostError],
  ["paused", PausedError],
]);

/** The error for an answer that is not a success, be it the gate's or a proxy's. */
export function errorFor(status: number, body: string): VistoError {
  const problem = readProblem(body) ?? {
    code: status === 429 ? "rate_limited" : status >= 500 || status === 408 ? "unavailable" : "unexpected",
    detail: `Got HTTP ${status}, and not from Visto. Check the gate's URL and any proxy before it.`,
  };
  return new (CLASSES.get(problem.code) ?? VistoError)({ ...problem, status });
}

export function isTransient(error: unknown): boolean {
  return error instanceof UnavailableError || error instanceof RateLimitedError;
}

function readProblem(body: string): Problem | undefined {
  try {
    const problem = JSON.parse(body) as Partial<Problem>;
    return typeof problem.code === "string" && typeof problem.detail === "string" ? (problem as Problem) : undefined;
  } catch {
    return undefined;
  }
}
