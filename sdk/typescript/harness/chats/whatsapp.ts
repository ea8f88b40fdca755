/** WhatsApp's Cloud API, and its webhooks. */

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";

import { type Answer, type Call, type Delivery, MockChat, newId, type Seen } from "./chat.ts";

const NUMBER = "106540352242922";

export class MockWhatsApp extends MockChat {
  readonly name = "whatsapp";
  readonly hosts = ["graph.facebook.com"];
  readonly env = {
    WHATSAPP_ACCESS_TOKEN: "the-token",
    WHATSAPP_APP_SECRET: "the-secret",
    WHATSAPP_PHONE_NUMBER_ID: NUMBER,
    WHATSAPP_VERIFY_TOKEN: "the-other-token",
  };
  /** Those who have written in the last 24 hours. */
  readonly windows = new Set<string>();

  answer({ url, authorization, body }: Call): Answer {
    assert.match(url.pathname, new RegExp(`^/v\\d+\\.0/${NUMBER}/messages$`));
    assert.equal(authorization, `Bearer ${this.env.WHATSAPP_ACCESS_TOKEN}`);
    const fault = this.faults.shift();
    if (fault) return fault;
    this.sent.push(["WhatsApp", body]);
    const user: string = body.to ?? body.recipient.replace("ES.", "");
    // The real one answers 200, and reports the failure later.
    assert.ok(body.type === "template" || this.windows.has(user), "a message outside the 24 hours was lost");
    const seen = { id: `wamid.${newId()}`, place: user, onlyFor: user, ...read(body) };
    this.messages.push(seen);
    return [200, { messaging_product: "whatsapp", contacts: [{ wa_id: user }], messages: [{ id: seen.id }] }];
  }

  newUser(): string {
    return `346${newId().slice(-8)}`;
  }

  newPlace(user: string) {
    return { place: user, thread: `whatsapp:${NUMBER}:${user}`, channel: `whatsapp:${NUMBER}:${user}` };
  }

  message(user: string, body: string, _place?: string, hoursAgo = 0): Delivery {
    const timestamp = String(Math.floor(Date.now() / 1000 - hoursAgo * 3600));
    return this.#inbound(user, { type: "text", text: { body }, timestamp });
  }

  pressOf(user: string, card: Seen, title: string): Delivery {
    const id = card.buttons[title];
    const press = card.text.startsWith("template")
      ? { type: "button", button: { payload: id, text: title } }
      : { type: "interactive", interactive: { type: "button_reply", button_reply: { id, title } } };
    return this.#inbound(user, { context: { id: card.id }, ...press });
  }

  #inbound(user: string, fields: object): Delivery {
    this.windows.add(user);
    const timestamp = String(Math.floor(Date.now() / 1000));
    const value = {
      messaging_product: "whatsapp",
      metadata: { display_phone_number: "15550783881", phone_number_id: NUMBER },
      contacts: [{ profile: { name: "Someone" }, wa_id: user, user_id: `ES.${user}` }],
      messages: [{ from: user, from_user_id: `ES.${user}`, id: `wamid.${newId()}`, timestamp, ...fields }],
    };
    const entry = [{ id: "1", changes: [{ field: "messages", value }] }];
    const body = JSON.stringify({ object: "whatsapp_business_account", entry });
    const signature = createHmac("sha256", this.env.WHATSAPP_APP_SECRET).update(body).digest("hex");
    return { headers: { "x-hub-signature-256": `sha256=${signature}` }, body };
  }
}

function read({ text, template, interactive }: any): Pick<Seen, "text" | "live" | "buttons"> {
  if (template)
    return { text: `template ${template.name} ${template.language.code}`, live: "", buttons: { Show: "Show" } };
  const body: string = text?.body ?? interactive.body.text;
  const replies: { id: string; title: string }[] = interactive?.action.buttons?.map((one: any) => one.reply) ?? [];
  const header: string = interactive?.header.text ?? "";
  assert.ok(body.length <= (text ? 4096 : 1024) && !body.endsWith("…"), "the body is too long, or was cut");
  assert.ok(header.length <= 60 && replies.length <= 3);
  assert.ok(replies.every(({ id, title }) => id.length <= 256 && title.length <= 20 && !title.endsWith("…")));
  const parts = body.split("```");
  // Addresses become links even in monospace.
  const links = body.match(/https?:\/\/\S+|(?<![@\w.])\w+\.example\b/g) ?? [];
  return {
    text: [header, parts.join("")].filter(Boolean).join("\n"),
    live: [...parts.filter((_, index) => index % 2 === 0), ...links].join("\n"),
    buttons: Object.fromEntries(replies.map(({ id, title }) => [title, id])),
  };
}
