import { Webhook } from "standardwebhooks";

import { BadWebhookError } from "./errors.js";
import { parseJson } from "./json.js";
import { setting } from "./settings.js";
import type { Continuation } from "./types.js";

/**
 * Gives the continuation in a push, if the gate signed it in the last five minutes, or throws a `BadWebhookError`.
 * `body` is as it arrived, unparsed. `secret` is the agent's `webhook_secret`, by default `VISTO_WEBHOOK_SECRET`.
 */
export function verifyWebhook(
  body: string | Uint8Array,
  headers: Headers | Record<string, string | string[] | undefined>,
  secret?: string,
): Continuation {
  if (typeof body !== "string" && !ArrayBuffer.isView(body))
    throw new TypeError("Pass the body as it arrived, as text or bytes, not parsed.");
  const webhook = new Webhook(setting(secret, "secret", "VISTO_WEBHOOK_SECRET"));
  const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  let payload: { type?: unknown; data?: Continuation } | null;
  try {
    webhook.verify(body, Object.fromEntries(entries.map(([name, value]) => [name, String(value ?? "")])), {
      jsonParse: false,
    });
    payload = parseJson(typeof body === "string" ? body : new TextDecoder().decode(body)) as typeof payload;
  } catch (cause) {
    throw new BadWebhookError(`This push does not verify: ${cause instanceof Error ? cause.message : String(cause)}.`, {
      cause,
    });
  }
  if (payload?.type !== "continuation" || !payload.data)
    throw new BadWebhookError("This push is signed, but holds no continuation.");
  return payload.data;
}
