/** Tells the gate whose trouble an adapter's error is: the bot's, a place's or one message's. */

interface AdapterError {
  message?: string;
  code?: string | number;
  status?: number;
  retryAfter?: number;
  originalError?: AdapterError;
}

const BY_CODE: Record<string, number> = {
  RATE_LIMITED: 429,
  AUTH_FAILED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  VALIDATION_ERROR: 404,
};
/** From the service's status to ours. */
const ANSWERS: Record<number, number> = { 400: 422, 401: 503, 403: 410, 404: 410, 413: 422, 429: 429 };
const USUAL_PAUSE_SECONDS = 5;

export function answerFor(thrown: unknown): Response {
  const error = (thrown ?? {}) as AdapterError;
  const theirs = BY_CODE[error.code ?? ""] ?? error.status ?? error.originalError?.status;
  const [status, detail] = [ANSWERS[theirs ?? 500] ?? 500, String(error.message ?? thrown).slice(0, 400)];
  // Discord's adapter passes the wait on only within its message.
  const wait = error.retryAfter ?? Number(/"retry_after": ?([\d.]+)/.exec(detail)?.[1] ?? USUAL_PAUSE_SECONDS);
  const headers = status === 429 ? { "retry-after": String(Math.ceil(wait)) } : undefined;
  return Response.json({ detail }, { status, headers });
}
