/** Google's tokens and keys, the Chat API, and the events that it sends to an add-on. */

import assert from "node:assert/strict";
import { verify } from "node:crypto";

import { type Answer, type Call, type Delivery, jwt, MockChat, newId, rsa, type Seen } from "./chat.ts";

const [ENDPOINT, BOT] = ["https://bot.example.com/gchat", "users/100"];
const ADD_ON = "service-1234@gcp-sa-gsuiteaddons.iam.gserviceaccount.com";
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">" };

export class MockGoogleChat extends MockChat {
  readonly name = "gchat";
  readonly hosts = ["oauth2.googleapis.com", "www.googleapis.com", "chat.googleapis.com"];
  readonly env = {
    GOOGLE_CHAT_CREDENTIALS: JSON.stringify({
      client_email: "bot@project.iam.gserviceaccount.com",
      private_key: rsa.privateKey.export({ format: "pem", type: "pkcs8" }),
    }),
    GOOGLE_CHAT_ENDPOINT_URL: ENDPOINT,
    GOOGLE_CHAT_WORKSPACE_ADDON_SERVICE_ACCOUNT_EMAIL: ADD_ON,
    GOOGLE_CHAT_BOT_USER_ID: BOT,
  };

  answer({ method, url, authorization, body }: Call): Answer {
    if (url.href === "https://www.googleapis.com/oauth2/v1/certs")
      return [200, { key: rsa.publicKey.export({ format: "pem", type: "spki" }) }];
    if (url.href === "https://oauth2.googleapis.com/token") {
      const [head, claims, signature = ""] = body.assertion.split(".");
      assert.ok(verify("sha256", Buffer.from(`${head}.${claims}`), rsa.publicKey, Buffer.from(signature, "base64url")));
      return [200, { access_token: "the-token", token_type: "Bearer", expires_in: 3599 }];
    }
    assert.equal(authorization, "Bearer the-token");
    const name = url.pathname.replace("/v1/", "");
    if (name === "spaces:findDirectMessage") return [200, { name: privateSpace(url.searchParams.get("name") ?? "") }];
    const [, space = ""] = /^(spaces\/[\w-]+)\/messages/.exec(name) ?? assert.fail(`there is no ${name}`);
    const fault = this.faults.shift();
    if (fault) return fault;
    this.sent.push(["chat_v1.Schema$Message", body]);
    assert.ok(Buffer.byteLength(JSON.stringify(body)) <= 32_000);
    const shown = body.cardsV2 ? read(body.cardsV2[0].card) : { text: body.text, live: body.text, buttons: {} };
    if (method !== "POST") return this.edit(name, shown) ? [200, { name }] : [404, { error: { code: 404 } }];
    const onlyFor = space.startsWith("spaces/dm") ? `users/${space.slice(9)}` : body.privateMessageViewer?.name;
    const seen = { id: `${space}/messages/${newId()}`, place: body.thread?.name ?? space, onlyFor, ...shown };
    this.messages.push(seen);
    return [200, { name: seen.id }];
  }

  newUser(): string {
    return `users/${newId()}`;
  }

  newPlace() {
    const space = `spaces/${newId()}`;
    const place = `${space}/threads/${newId()}`;
    return { place, thread: `gchat:${space}:${Buffer.from(place).toString("base64url")}`, channel: `gchat:${space}` };
  }

  message(user: string, text: string, place = privateSpace(user)): Delivery {
    const mention = {
      type: "USER_MENTION",
      startIndex: 0,
      length: 4,
      userMention: { user: { name: BOT, type: "BOT" } },
    };
    const said = place.startsWith("spaces/dm") ? { text } : { text: `@Bot ${text}`, annotations: [mention] };
    const message = { ...said, argumentText: ` ${text}`, sender: person(user), createTime: new Date() };
    return this.#event(user, place, "messagePayload", message);
  }

  pressOf(user: string, card: Seen, label: string): Delivery {
    return this.#event(user, card.place, "buttonClickedPayload", { name: card.id }, card.buttons[label]);
  }

  /** In the card's thread. */
  override async requestChanges(user: string, card: Seen, comment: string): Promise<void> {
    assert.match(await this.refusal(user, card, "Request changes"), /^What should change\?/);
    const told = await this.told(user, () => this.deliver(this.message(user, comment, card.place)));
    assert.equal(told, "Your decision is in.");
  }

  #event(user: string, place: string, kind: string, fields: object, parameters?: object): Delivery {
    const name = place.split("/threads/")[0] ?? "";
    const space = { name, spaceType: name.startsWith("spaces/dm") ? "DIRECT_MESSAGE" : "SPACE" };
    const thread = { name: place === name ? `${name}/threads/${newId()}` : place };
    const message = { name: `${name}/messages/${newId()}`, thread, ...fields };
    const eventTime = new Date().toISOString().replace("Z", `${newId().slice(-3)}Z`);
    const chat = { user: person(user), eventTime, [kind]: { space, message } };
    const token = jwt({ iss: "https://accounts.google.com", aud: ENDPOINT, email: ADD_ON, email_verified: true });
    const body = JSON.stringify({ commonEventObject: { hostApp: "CHAT", parameters }, chat });
    return { headers: { authorization: `Bearer ${token}` }, body };
  }
}

function person(name: string): object {
  return { name, displayName: "Someone", type: "HUMAN" };
}

function privateSpace(user: string): string {
  return user.replace("users/", "spaces/dm");
}

function read({ header, sections }: any): Pick<Seen, "text" | "live" | "buttons"> {
  const widgets = sections.flatMap((section: any) => section.widgets);
  assert.ok(widgets.length <= 100);
  const html: string = widgets.flatMap((widget: any) => widget.textParagraph?.text ?? []).join("<br>");
  const buttons = widgets.flatMap((widget: any) => widget.buttonList?.buttons ?? []);
  const links = buttons.flatMap(({ text, onClick }: any) =>
    onClick.openLink ? `${text}: ${onClick.openLink.url}` : [],
  );
  const actions = buttons.filter((button: any) => button.onClick.action?.function === ENDPOINT);
  const sends = (button: any) =>
    Object.fromEntries(button.onClick.action.parameters.map((one: any) => [one.key, one.value]));
  const plain = html.replaceAll("<br>", "\n").replaceAll(/<[^>]*>/g, "");
  const text = plain.replaceAll(/&(#?)(\w+);/g, (_, isNumber, name) =>
    isNumber ? String.fromCodePoint(Number(name)) : (ENTITIES[name] ?? ""),
  );
  return {
    text: [header.title, text, ...links].join("\n"),
    live: (html.match(/<[^>]*>|https?:\/\/\S+|(?<![@\w.])\w+\.example\b/g) ?? []).join("\n"),
    buttons: Object.fromEntries(actions.map((button: any) => [button.text, sends(button)])),
  };
}
