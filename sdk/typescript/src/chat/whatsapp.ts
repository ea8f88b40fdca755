/** WhatsApp. It cannot edit a message, and takes only templates for someone who has not written in the last 24 hours. */

import type { Adapter, CardElement, StateAdapter } from "chat";

import type { Notice, Receipt } from "./format.js";
import { withoutFences, withoutLinks, withoutPlaceholders } from "./literal.js";
import { type Block, type Event, Service, type Text, total } from "./service.js";

/** The adapter would cut a longer body short, and say nothing. */
const MOST_CHARACTERS = 1024;
const HOUR_MS = 3_600_000;
/** A little less than WhatsApp's own. */
const WINDOW_MS = 23.5 * HOUR_MS;
const BETWEEN_INVITATIONS_MS = 12 * HOUR_MS;

export interface Template {
  name: string;
  /** The code under which Meta approved it, such as `en_US`. By default it is the channel's language. */
  language?: string;
}

interface Inbound {
  from_user_id?: string;
  timestamp?: string;
}

interface Templates {
  sendTemplate(thread: string, template: Required<Template>): Promise<unknown>;
}

export class WhatsApp extends Service {
  readonly threadPattern = /^whatsapp:\d+:[\w.]+$/;
  override readonly mostButtons = 3;
  override readonly canEdit = false;
  readonly #template: Template | undefined;

  constructor(adapter: Adapter, state: StateAdapter, template?: Template) {
    super(adapter, state);
    this.#template = template;
  }

  /** WhatsApp has no escapes, but reads no markup within monospace. */
  write(blocks: Block[]): Text[] {
    const write = ({ kind, text }: Block, index: number): string => {
      const [safe, isPlain] = [withoutLinks(withoutPlaceholders(text)), !/[*_~`\n]|^\s*([->]|\d+\.)\s/.test(text)];
      const mark = kind === "value" || !isPlain ? "```" : kind === "label" ? "*" : "";
      const before = index === 0 ? "" : kind === "value" && !text.includes("\n") ? " " : "\n";
      return `${before}${mark}${withoutFences(safe)}${mark}`;
    };
    return [{ content: blocks.map(write).join("") }];
  }

  /** The link is a line of the body. */
  fits(texts: string[], _spare: number, { link }: Notice): boolean {
    return total([...texts, `\n${link.label}: ${link.url}`], (text) => text.length) <= MOST_CHARACTERS;
  }

  /** With no reply buttons it is a plain message, which needs no feature that Meta's API description lacks. */
  override async post(thread: string, card: CardElement, key: string): Promise<string> {
    const actions = card.children.flatMap((child) => (child.type === "actions" ? child.children : []));
    if (actions.some(({ type }) => type === "button")) return super.post(thread, card, key);
    const texts = card.children.flatMap((child) => (child.type === "text" ? child.content : []));
    const links = actions.flatMap((link) => (link.type === "link-button" ? `${link.label}: ${link.url}` : []));
    return (await this.adapter.postMessage(thread, { raw: [`*${card.title}*`, ...texts, ...links].join("\n") })).id;
  }

  /** A phone number can be hidden, or pass to someone else. */
  override userOf(event: Event): string {
    return inbound(event).from_user_id ?? event.user.userId;
  }

  /** WhatsApp accepts a message outside the window and drops it later, so the relay has to keep track itself. */
  override async notice(event: Event): Promise<void> {
    const left = Number(inbound(event).timestamp) * 1000 + WINDOW_MS - Date.now();
    if (!(left > 0)) return;
    for (const thread of new Set([event.threadId, await this.privateThread(this.userOf(event))]))
      await this.state.set(`visto:window:${thread}`, true, Math.ceil(left));
  }

  /** The card waits in the gate's outbox meanwhile, so the relay keeps nothing of it. */
  override async holdBack(thread: string, notice: Notice, isCard: boolean): Promise<Receipt | undefined> {
    if (await this.state.get(`visto:window:${thread}`)) return undefined;
    if (isCard && notice.buttons.length === 0 && notice.state !== "pending") return { posted: "", whole: false };
    if (!this.#template)
      throw new Error("This person has not written in the last 24 hours, and the relay has no WhatsApp template.");
    let invitedAt = await this.state.get<number>(`visto:invited:${thread}`);
    if (!invitedAt) {
      const { name, language = notice.language } = this.#template;
      await (this.adapter as unknown as Templates).sendTemplate(thread, { name, language });
      await this.state.set(`visto:invited:${thread}`, (invitedAt = Date.now()), BETWEEN_INVITATIONS_MS);
    }
    return { retry_in: Math.min(60, 2 + Math.floor((Date.now() - invitedAt) / 10_000)) };
  }
}

/** The adapter wraps a message, and gives a press as it came. */
function inbound({ raw }: Event): Inbound {
  return (raw as { message?: Inbound }).message ?? (raw as Inbound);
}
