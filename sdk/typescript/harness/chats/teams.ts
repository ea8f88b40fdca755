/** Microsoft's sign-in, the Bot Framework's keys, and the Teams connector. */

import assert from "node:assert/strict";

import { type Answer, type Call, type Delivery, jwt, MockChat, newId, rsa, type Seen } from "./chat.ts";

const [APP, TENANT] = ["11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"];
const SERVICE_URL = "https://smba.trafficmanager.net/emea/";
const TOKEN = jwt({ aud: "https://api.botframework.com", appid: APP });

export class MockTeams extends MockChat {
  readonly name = "teams";
  readonly hosts = ["login.microsoftonline.com", "login.botframework.com", "smba.trafficmanager.net"];
  readonly env = { TEAMS_APP_ID: APP, TEAMS_APP_PASSWORD: "the-password", TEAMS_APP_TENANT_ID: TENANT };

  answer({ method, url, authorization, body }: Call): Answer {
    if (url.href === "https://login.botframework.com/v1/.well-known/keys")
      return [200, { keys: [{ ...rsa.publicKey.export({ format: "jwk" }), kid: "key", use: "sig" }] }];
    if (url.pathname === `/${TENANT}/oauth2/v2.0/token`) {
      assert.deepEqual([body.client_id, body.client_secret], [APP, this.env.TEAMS_APP_PASSWORD]);
      return [200, { token_type: "Bearer", expires_in: 3599, access_token: TOKEN }];
    }
    assert.equal(authorization, `Bearer ${TOKEN}`);
    const [version, kind, place = "", part, id] = url.pathname.split("/").slice(2).map(decodeURIComponent);
    assert.deepEqual([version, kind], ["v3", "conversations"]);
    if (!place) return [201, { id: `a:${body.members[0].id}` }];
    if (part === "members") return [200, { id, name: "Someone" }];
    assert.equal(part, "activities");
    if (JSON.stringify(body).length * 2 > 100_000) return [413, { error: { code: "MessageSizeTooBig" } }];
    const fault = this.faults.shift();
    if (fault) return fault;
    const card = body.attachments?.[0].content;
    const shown = card ? this.#read(card) : { text: body.text, live: body.text, buttons: {} };
    if (method === "PUT") return this.edit(id, shown) ? [200, { id }] : [404, { error: { code: "NotFound" } }];
    const target = url.searchParams.has("isTargetedActivity") ? body.recipient.id : undefined;
    const seen = { id: newId(), place, onlyFor: place.startsWith("a:") ? place.slice(2) : target, ...shown };
    this.messages.push(seen);
    return [201, { id: seen.id }];
  }

  #read(card: any): Pick<Seen, "text" | "live" | "buttons"> {
    this.sent.push(["IAdaptiveCard", card]);
    assert.ok(card.actions.length <= 6);
    const runs: string[] = card.body.flatMap((block: any) => block.inlines?.map((run: any) => run.text) ?? []);
    const blocks: string[] = card.body.flatMap((block: any) => (block.inlines ? [] : JSON.stringify(block)));
    const submits = card.actions.filter((action: any) => action.type === "Action.Submit");
    const links = card.actions.flatMap((action: any) => (action.url ? `${action.title}: ${action.url}` : []));
    return {
      text: [...runs, ...blocks, ...links].join("\n"),
      // Even a run has its dates and times filled in.
      live: [...blocks, ...(runs.join("\n").match(/\{\{(DATE|TIME)\(.*/g) ?? [])].join("\n"),
      buttons: Object.fromEntries(submits.map((action: any) => [action.title, action.data])),
    };
  }

  newUser(): string {
    return `29:${newId()}`;
  }

  newPlace() {
    const channel = `19:${newId()}@thread.tacv2`;
    const place = `${channel};messageid=${newId()}`;
    const id = (own: string): string =>
      `teams:${[own, SERVICE_URL].map((part) => Buffer.from(part).toString("base64url")).join(":")}`;
    return { place, thread: id(place), channel: id(channel) };
  }

  message(user: string, text: string, place = `a:${user}`): Delivery {
    const mention = { type: "mention", text: "<at>Bot</at>", mentioned: { id: `28:${APP}`, name: "Bot" } };
    const said = place.startsWith("a:") ? { text } : { text: `${mention.text} ${text}`, entities: [mention] };
    return this.#activity(user, place, { type: "message", ...said });
  }

  pressOf(user: string, card: Seen, label: string): Delivery {
    const data = card.buttons[label];
    const kind = data.msteams
      ? { type: "invoke", name: "task/fetch", value: { data } }
      : { type: "message", value: data };
    return this.#activity(user, card.place, { ...kind, replyToId: card.id });
  }

  /** Gives the function that submits the dialog, which gives the dialog that follows, if any. */
  async openDialog(user: string, card: Seen): Promise<(comment: string) => Promise<any>> {
    const contentOf = (answer: string) => (answer ? JSON.parse(answer).task?.value.card.content : undefined);
    const dialog = contentOf(await this.deliver(this.pressOf(user, card, "Request changes")));
    this.sent.push(["IAdaptiveCard", dialog]);
    assert.equal(dialog.body[0].label, "What should change?");
    return async (comment) => {
      const value = { data: { ...dialog.actions[0].data, [dialog.body[0].id]: comment } };
      return contentOf(
        await this.deliver(this.#activity(user, card.place, { type: "invoke", name: "task/submit", value })),
      );
    };
  }

  override async requestChanges(user: string, card: Seen, comment: string): Promise<void> {
    assert.equal(await (await this.openDialog(user, card))(comment), undefined);
  }

  #activity(user: string, place: string, fields: object): Delivery {
    const conversationType = place.startsWith("a:") ? "personal" : "channel";
    const activity = {
      id: newId(),
      timestamp: new Date().toISOString(),
      channelId: "msteams",
      serviceUrl: SERVICE_URL,
      from: { id: user, name: "Someone", aadObjectId: `object-${user}` },
      recipient: { id: `28:${APP}`, name: "Bot" },
      conversation: { id: place, conversationType, tenantId: TENANT },
      channelData: { tenant: { id: TENANT } },
      ...fields,
    };
    const token = jwt({ iss: "https://api.botframework.com", aud: APP, serviceurl: SERVICE_URL });
    return { headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(activity) };
  }
}
