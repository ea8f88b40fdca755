/** Discord's HTTP API, and its interactions. */

import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";

import { type Answer, type Call, type Delivery, MockChat, newId, type Seen } from "./chat.ts";

const [APP, GUILD, EPHEMERAL] = [newId(), newId(), 64];
const keys = generateKeyPairSync("ed25519");

export class MockDiscord extends MockChat {
  readonly name = "discord";
  readonly hosts = ["discord.com"];
  readonly env = {
    DISCORD_APPLICATION_ID: APP,
    DISCORD_BOT_TOKEN: "the-token",
    DISCORD_PUBLIC_KEY: keys.publicKey.export({ format: "der", type: "spki" }).subarray(-32).toString("hex"),
  };
  #command: { name: string; options: [{ name: string; type: number }] } | undefined;
  /** By thread. */
  readonly #parents = new Map<string, string>();
  /** Whose each is, by its token. */
  readonly #interactions = new Map<string, string>();
  readonly #private = new Map<string, string>();

  answer({ method, url, authorization, body }: Call): Answer {
    const [kind, id = "", part = "", last] = url.pathname.replace("/api/v10/", "").split("/");
    if (kind === "webhooks") {
      this.sent.push([
        last ? "RESTPatchAPIWebhookWithTokenMessageJSONBody" : "RESTPostAPIWebhookWithTokenJSONBody",
        body,
      ]);
      // A command's answer is as private as its acknowledgement, which `confide` checks.
      const onlyFor = last || body.flags === EPHEMERAL ? this.#interactions.get(part) : undefined;
      this.messages.push({ id: newId(), place: "", onlyFor, ...read(body), buttons: {} });
      return [200, { id: newId() }];
    }
    assert.equal(authorization, `Bot ${this.env.DISCORD_BOT_TOKEN}`);
    if (kind === "applications") {
      assert.deepEqual([method, id, part], ["POST", APP, "commands"]);
      this.sent.push(["RESTPostAPIApplicationCommandsJSONBody", body]);
      return [201, (this.#command = body)];
    }
    if (kind === "users") return [200, { id: this.#privatePlace(body.recipient_id), type: 1 }];
    assert.equal(kind, "channels");
    if (method === "GET") return [200, { id, type: 11, parent_id: this.#parents.get(id) }];
    const fault = this.faults.shift();
    if (fault) return fault;
    this.sent.push([last ? "RESTPatchAPIChannelMessageJSONBody" : "RESTPostAPIChannelMessageJSONBody", body]);
    if (body.embeds) assert.deepEqual(body.allowed_mentions, { parse: [] });
    // An edit leaves what it does not name.
    const changes = { ...read(body), ...(body.components && { buttons: buttonsOf(body) }) };
    if (last)
      return this.edit(last, changes) ? [200, { id: last }] : [404, { message: "Unknown Message", code: 10008 }];
    const seen = { id: newId(), place: id, onlyFor: this.#private.get(id), buttons: {}, ...changes };
    this.messages.push(seen);
    return [200, { id: seen.id }];
  }

  newUser(): string {
    return newId();
  }

  newPlace() {
    const [parent, place] = [newId(), newId()];
    this.#parents.set(place, parent);
    return { place, thread: `discord:${GUILD}:${parent}:${place}`, channel: `discord:${GUILD}:${parent}` };
  }

  /** Messages come only through Discord's socket, whose listener passes them on with the bot's token. */
  message(user: string, content: string, place?: string): Delivery {
    const where = place
      ? { guild_id: GUILD, channel_id: place, thread: { id: place, parent_id: this.#parents.get(place) } }
      : { channel_id: this.#privatePlace(user) };
    const author = { id: user, username: "someone" };
    const data = {
      id: newId(),
      ...where,
      content,
      author,
      mentions: [{ id: APP }],
      attachments: [],
      timestamp: new Date(),
    };
    const body = JSON.stringify({ type: "GATEWAY_MESSAGE_CREATE", timestamp: Date.now(), data });
    return { headers: { "x-discord-gateway-token": this.env.DISCORD_BOT_TOKEN }, body };
  }

  pressOf(user: string, card: Seen, label: string): Delivery {
    const data = { component_type: 2, custom_id: card.buttons[label] };
    return this.#interaction(user, card.place, { type: 3, data, message: { id: card.id } });
  }

  /** With the command, in a channel that others read. */
  override confide(user: string, value: string): Promise<string> {
    assert.ok(this.#command, "the command has not been registered");
    const data = { id: newId(), type: 1, name: this.#command.name, options: [{ ...this.#command.options[0], value }] };
    return this.told(user, async () => {
      const acknowledgement = await this.deliver(this.#interaction(user, newId(), { type: 2, data }));
      assert.deepEqual(JSON.parse(acknowledgement), { type: 5, data: { flags: EPHEMERAL } });
    });
  }

  #privatePlace(user: string): string {
    const place = String(BigInt(user) * 2n);
    this.#private.set(place, user);
    return place;
  }

  #interaction(id: string, place: string, fields: object): Delivery {
    const [token, parent_id, user] = [`token${newId()}`, this.#parents.get(place), { id, username: "someone" }];
    this.#interactions.set(token, id);
    const who = this.#private.has(place) ? { user } : { guild_id: GUILD, member: { user } };
    const channel = { id: place, type: parent_id ? 11 : 0, parent_id };
    const body = JSON.stringify({
      id: newId(),
      application_id: APP,
      token,
      channel_id: place,
      channel,
      ...who,
      ...fields,
    });
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = sign(null, Buffer.from(timestamp + body), keys.privateKey).toString("hex");
    return { headers: { "x-signature-ed25519": signature, "x-signature-timestamp": timestamp }, body };
  }
}

function read({ content = "", embeds: [embed] = [], components = [] }: any): Pick<Seen, "text" | "live"> {
  const { title = "", description = "" } = embed ?? {};
  assert.ok(content.length <= 2000 && title.length <= 256 && description.length <= 4096);
  const links = components
    .flatMap((row: any) => row.components)
    .flatMap((one: any) => (one.url ? `${one.label}: ${one.url}` : []));
  const parts = [content, title, description].filter(Boolean).join("\n").split("```");
  const outside = (index: number): boolean => index % 2 === 0;
  const shown = parts.map((part, index) => (outside(index) ? part.replaceAll(/\\(\W|_)/g, "$1") : part));
  const live = parts.filter((_, index) => outside(index)).map((part) => part.replaceAll(/\\(\W|_)/g, " "));
  return { text: [shown.join(""), ...links].join("\n"), live: live.join("\n") };
}

function buttonsOf({ components }: any): Record<string, string> {
  assert.ok(components.length <= 5 && components.every((row: any) => row.components.length <= 5));
  const buttons = components.flatMap((row: any) => row.components).filter((one: any) => one.custom_id);
  assert.ok(buttons.every((one: any) => one.custom_id.length <= 100 && one.label.length <= 80));
  assert.equal(new Set(buttons.map((one: any) => one.custom_id)).size, buttons.length);
  return Object.fromEntries(buttons.map((one: any) => [one.label, one.custom_id]));
}
