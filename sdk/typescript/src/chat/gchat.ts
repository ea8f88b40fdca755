/** Google Chat. A card's texts are HTML. */

import type { Message } from "chat";

import { withoutLinks } from "./literal.js";
import { type Block, Service, type Text, total } from "./service.js";

/** Of a message's 32,000 and a card's 100, the rest is left for the heading and the buttons. */
const MOST_BYTES = 28_000;
const MOST_WIDGETS = 95;
const JSON_AROUND_A_TEXT = 32;
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": "<br>" };

export class GoogleChat extends Service {
  readonly threadPattern = /^gchat:spaces\/[\w-]+(:[\w-]+)?(:dm)?$/;
  override readonly commentHint = "byMention";

  /** Not as the SDK's fields, of which Google shows only the first line. */
  write(blocks: Block[]): Text[] {
    const paragraphs: string[] = [];
    for (const [index, { kind, text }] of blocks.entries()) {
      // The adapter would halve `**`, and replace `{{emoji:…}}`.
      const escape = (sign: string): string => ENTITIES[sign] ?? `&#${sign.charCodeAt(0)};`;
      const html = withoutLinks(text).replaceAll(/[&<>\n]|\*(?=\*)|\{(?=\{emoji:)/gi, escape);
      if (kind !== "value") paragraphs.push(kind === "label" ? `<b>${html}</b>` : html);
      else paragraphs.push(`${index > 0 ? `${paragraphs.pop()}<br>` : ""}<font color="#1a73e8">${html}</font>`);
    }
    return paragraphs.map((content) => ({ content }));
  }

  fits(texts: string[], spare: number): boolean {
    const bytes = total(texts, (text) => new TextEncoder().encode(JSON.stringify(text)).length + JSON_AROUND_A_TEXT);
    return bytes + spare <= MOST_BYTES && texts.length + Math.ceil(spare / 100) <= MOST_WIDGETS;
  }

  /** Without the mention of the bot. */
  override textOf(message: Message): string {
    const raw = message.raw as { chat?: { messagePayload?: { message?: { argumentText?: string } } } };
    return raw.chat?.messagePayload?.message?.argumentText?.trim() ?? message.text;
  }
}
