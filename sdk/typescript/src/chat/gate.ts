/** The relay's side of the signatures, in both directions. */

import type { Logger } from "chat";
import { Webhook } from "standardwebhooks";

import type { Push, Reply } from "./format.js";
import { words } from "./words.js";

const TIMEOUT_MS = 20_000;

export class Gate {
  /** The last that the gate has used, for when it cannot be asked. */
  language = "en";
  readonly #url: string;
  readonly #webhook: Webhook;
  readonly #logger: Logger;

  constructor(url: string, secret: string, logger: Logger) {
    this.#url = url.replace(/\/+$/, "");
    this.#webhook = new Webhook(secret.trim());
    this.#logger = logger;
  }

  /** Gives nothing unless the gate signed it in the last five minutes. */
  async read(request: Request): Promise<Push | undefined> {
    try {
      const push = this.#webhook.verify(await request.text(), Object.fromEntries(request.headers)) as Push;
      this.language = push.data?.language ?? this.language;
      // The same secret signs presses, and one that is sent back here is no push.
      return typeof push.type === "string" ? push : undefined;
    } catch {
      return undefined;
    }
  }

  /** The call's id comes from the service's `event`, so the gate knows an event that is delivered twice. */
  async call(route: "presses" | "links", fields: object, event: unknown): Promise<Reply & { failed?: true }> {
    const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(event)));
    const id = `msg_${Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
    const [body, now] = [JSON.stringify(fields), new Date()];
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": this.#webhook.sign(id, now, body),
    };
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const answer = await fetch(`${this.#url}/v1/relay/${route}`, { method: "POST", headers, body, signal });
      if (!answer.ok) throw new Error(`It answered ${answer.status}: ${await answer.text()}`);
      const reply = (await answer.json()) as Reply;
      this.language = reply.language;
      return reply;
    } catch (error) {
      this.#logger.error("The gate did not take a call", { route, error: String(error) });
      return { result: "refused", text: words(this.language).failed, language: this.language, failed: true };
    }
  }
}
