/** Microsoft Teams. */

import type { CardElement } from "chat";

import { withoutPlaceholders } from "./literal.js";
import { altered, type Block, Service, type Text, total } from "./service.js";

/** Teams takes about 100 kB, counted as UTF-16. */
const MOST_CHARACTERS = 40_000;
const JSON_AROUND_A_TEXT = 140;

interface TextBlock {
  text: string;
  weight?: string;
  size?: string;
  isSubtle?: boolean;
}

interface Activity {
  id?: string;
  attachments: [{ content: { body: TextBlock[] } }];
}

interface Inside {
  app: { sendTo(conversation: unknown, activity: Activity): Promise<unknown> };
}

export class Teams extends Service {
  readonly threadPattern = /^teams:[\w-]+:[\w-]+(:\w+)?$/;
  override readonly hasDialogs = true;

  write(blocks: Block[]): Text[] {
    const styles = { label: "bold", value: "muted", line: undefined } as const;
    return blocks.map(({ kind, text }) => ({ content: withoutPlaceholders(text), style: styles[kind] }));
  }

  fits(texts: string[], spare: number): boolean {
    return total(texts, (text) => JSON.stringify(text).length + JSON_AROUND_A_TEXT) + spare <= MOST_CHARACTERS;
  }

  override post(thread: string, card: CardElement): Promise<string> {
    return this.#send(thread, card);
  }

  override async edit(thread: string, message: string, card: CardElement): Promise<void> {
    await this.#send(thread, card, message);
  }

  /**
   * The adapter makes a `TextBlock` of each text. That is read as Markdown, and Teams' apps disagree on escapes, so each
   * becomes a `TextRun` on its way out. An activity that has an id replaces that message.
   */
  async #send(thread: string, card: CardElement, id?: string): Promise<string> {
    let isLiteral = false;
    const sendTo: Inside["app"]["sendTo"] = (conversation, activity) => {
      const { content } = activity.attachments[0];
      Object.assign(content, { body: content.body.map(asTextRun) });
      isLiteral = true;
      return (this.adapter as unknown as Inside).app.sendTo(conversation, Object.assign(activity, id && { id }));
    };
    const sent = await altered(this.adapter, { app: { sendTo } }).postMessage(thread, card);
    if (!isLiteral) throw new Error("This version of the Teams adapter cannot show text literally.");
    return sent.id;
  }
}

function asTextRun({ text, weight, size, isSubtle: isValue }: TextBlock): object {
  const run = { type: "TextRun", text, weight, size, fontType: isValue ? "Monospace" : undefined };
  return { type: "RichTextBlock", spacing: isValue ? "None" : "Small", inlines: [run] };
}
