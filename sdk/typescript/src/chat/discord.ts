/** Discord. Its adapter has no dialogs and no private replies, so comments and codes come by the command `/visto`. */

import type { Adapter, CardElement, StateAdapter } from "chat";

import { withoutFences, withoutPlaceholders } from "./literal.js";
import { altered, type Block, type Event, OURS, Service, type Text, total } from "./service.js";

/** An embed's description takes 4,096, and a message of components 4,000 with its heading. */
const MOST_CHARACTERS = 3850;
const EPHEMERAL = 64;
const NO_MENTIONS = { allowed_mentions: { parse: [] } };
const APPLICATION_COMMAND = 2;
const COMMAND = {
  name: OURS,
  description: "Link your account, or say what should change",
  description_localizations: { "es-ES": "Vincula tu cuenta o di qué debe cambiar" },
  options: [{ type: 3, name: "text", description: "Your code or your comment", required: true }],
};
const WEEK_MS = 7 * 24 * 3_600_000;

interface Inside {
  applicationId: string;
  interactionFlags?: (context: { command: string }) => number | undefined;
  discordFetch(path: string, method: string, body?: object): Promise<Response>;
}

export class Discord extends Service {
  readonly threadPattern = /^discord:(\d+|@me):\d+(:\d+)?$/;
  override readonly commentHint = "byCommand";
  readonly #inside: Inside;

  constructor(adapter: Adapter, state: StateAdapter) {
    super(adapter, state);
    this.#inside = adapter as unknown as Inside;
    // Otherwise the whole channel would see the command, with its code.
    const own = this.#inside.interactionFlags;
    this.#inside.interactionFlags = (context) => (context.command === `/${OURS}` ? EPHEMERAL : own?.(context));
  }

  write(blocks: Block[]): Text[] {
    const write = ({ kind, text }: Block): string => {
      if (kind === "value") return `\`\`\`\n${withoutFences(withoutPlaceholders(text))}\n\`\`\``;
      const escaped = text.replaceAll(/[!-/:-@[-`{-~]/g, "\\$&");
      return kind === "label" ? `**${escaped}**` : escaped;
    };
    return [{ content: blocks.map(write).join("\n") }];
  }

  fits(texts: string[], spare: number): boolean {
    return total(texts, (text) => text.length) + spare <= MOST_CHARACTERS;
  }

  /** Adds the one command, and leaves the application's others as they are. */
  override async prepare(): Promise<void> {
    const path = `/applications/${this.#inside.applicationId}/commands`;
    if (await this.state.get(`visto:${path}`)) return;
    await this.#inside.discordFetch(path, "POST", COMMAND);
    await this.state.set(`visto:${path}`, true, WEEK_MS);
  }

  /** Discord itself drops a post whose nonce it has just seen. */
  override async post(thread: string, card: CardElement, key: string): Promise<string> {
    return (await this.#adding({ nonce: key.slice(-25), enforce_nonce: true }).postMessage(thread, card)).id;
  }

  override async edit(thread: string, message: string, card: CardElement): Promise<void> {
    await this.#adding({}).editMessage(thread, message, card);
  }

  override async whisper(event: Event, text: string): Promise<void> {
    const { token, type } = event.raw as { token?: string; type?: number };
    if (!token) return super.whisper(event, text);
    const [path, body] = [`/webhooks/${this.#inside.applicationId}/${token}`, { content: text, ...NO_MENTIONS }];
    const send = (): Promise<Response> =>
      type === APPLICATION_COMMAND
        ? this.#inside.discordFetch(`${path}/messages/@original`, "PATCH", body)
        : this.#inside.discordFetch(path, "POST", { ...body, flags: EPHEMERAL });
    // Discord knows the token only once the bot's acknowledgement has reached it.
    await send().catch(() => new Promise((resolve) => setTimeout(resolve, 1000)).then(send));
  }

  #adding(fields: object): Adapter {
    const discordFetch: Inside["discordFetch"] = (path, method, body) =>
      this.#inside.discordFetch(path, method, body && { ...body, ...NO_MENTIONS, ...fields });
    return altered(this.adapter, { discordFetch });
  }
}
