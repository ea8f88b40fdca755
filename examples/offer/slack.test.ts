/** A real Chat SDK bot and a real gate share one Slack app, which an emulator plays. */

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { join } from "node:path";
import { after, test } from "node:test";

import { createEmulator } from "emulate";
import { forwardSlack } from "visto/slack";
import { freePort, Gate, Mailpit, until } from "visto-harness";

interface Posted {
  ts: string;
  text: string;
  blocks?: { elements?: { action_id?: string; value?: string }[] }[];
}

const [team, channel, secret] = ["T000000001", "C000000001", "the-signing-secret"];
const [port, mailpit] = [await freePort(), await Mailpit.launch()];
const emulator = await createEmulator({ service: "slack", port, seed: { slack: { users: [{ name: "reviewer" }] } } });
Object.assign(process.env, {
  SLACK_API_URL: `http://127.0.0.1:${port}/api/`,
  SLACK_BOT_TOKEN: "xoxb-test",
  SLACK_SIGNING_SECRET: secret,
  SLACK_CHANNEL: channel,
  SMTP_URL: mailpit.smtpUrl,
});
const gate = await Gate.launch({ config: join(import.meta.dirname, "slack.toml") });
Object.assign(process.env, { VISTO_URL: gate.url, VISTO_TOKEN: (await gate.addAgent("sales-bot")).key });
const { bot, POST } = await import("./src/slack.ts");
after(() => Promise.all([bot.shutdown(), gate.kill(), mailpit.child.kill(), emulator.close()]));

async function slack<T>(method: string, body: object): Promise<T> {
  const headers = { authorization: `Bearer ${crypto.randomUUID()}`, "content-type": "application/json" };
  const response = await fetch(process.env.SLACK_API_URL + method, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  });
  return (await response.json()) as T;
}

function signed(type: string, body: string, key = secret): Request {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = `v0=${createHmac("sha256", key).update(`v0:${timestamp}:${body}`).digest("hex")}`;
  const headers = { "content-type": type, "x-slack-request-timestamp": timestamp, "x-slack-signature": signature };
  return new Request("http://127.0.0.1/slack", { method: "POST", headers, body });
}

const { members } = await slack<{ members: { id: string; name: string }[] }>("users.list", {});
const user = members.find(({ name }) => name === "reviewer")?.id;
await gate.command("people", "add", "reviewer@example.com", "--grant=offers.approve", `--slack=${team}:${user}`);

function interaction(payload: object, key?: string): Request {
  const whole = { team: { id: team }, user: { id: user, team_id: team }, channel: { id: channel }, ...payload };
  // Not as URLSearchParams would write it again, so the signature holds only for the very same bytes.
  return signed(
    "application/x-www-form-urlencoded",
    `payload=${encodeURIComponent(JSON.stringify(whole, null, 1))}`,
    key,
  );
}

function click(ts: string, action_id: string, value: string, key?: string): Request {
  const actions = [{ type: "button", action_id, value }];
  return interaction({ type: "block_actions", message: { ts }, container: { message_ts: ts }, actions }, key);
}

test("the card lands in the bot's thread, the chat goes on, and only a click approves", async () => {
  const { ts: thread } = await slack<Posted>("chat.postMessage", { channel, text: "An offer, please." });
  const replies = async (): Promise<Posted[]> =>
    (await slack<{ messages: Posted[] }>("conversations.replies", { channel, ts: thread })).messages.slice(1);
  let turns = 0;
  const write = async (text: string): Promise<string | undefined> => {
    const [type, ts] = turns === 0 ? ["app_mention", thread] : ["message", `${thread}${turns}`];
    const event = { type, user, text, channel, ts, thread_ts: thread, team };
    await POST(signed("application/json", JSON.stringify({ type: "event_callback", team_id: team, event })));
    const turn = turns++;
    const answers = async (): Promise<Posted[]> => (await replies()).filter((reply) => !reply.text.includes(": Offer"));
    return (await until("the bot's answer", async () => (await answers())[turn])).text;
  };

  assert.equal(
    await write("Make an offer for order 1844 to buyer@example.com."),
    "Revision 1 of the offer is pending.",
  );
  const buttons = (card?: Posted) =>
    card?.blocks?.flatMap((block) => block.elements ?? []).filter((e) => e.value) ?? [];
  const card = await until("the card", async () => (await replies()).find((reply) => buttons(reply).length > 0));
  const value = buttons(card)[0]?.value ?? "";
  assert.equal(await write("yes"), "Revision 1 of the offer is pending.");

  assert.equal((await POST(click(card.ts, "approve", value, "another secret"))).status, 401);
  const view = { callback_id: "visto:request_changes", private_metadata: JSON.stringify({ value, channel }) };
  const blank = await POST(interaction({ type: "view_submission", view }));
  assert.match(await blank.text(), /"response_action":"errors"/);
  assert.equal(blank.headers.get("content-type"), "application/json");
  assert.deepEqual(await mailpit.mails(), []);

  assert.equal((await POST(click(card.ts, "approve", value))).status, 200);
  await until("the card to say so", async () => (await replies()).some(({ text }) => text.startsWith("Sent: ")));
  assert.equal(await write("And now?"), "Revision 1 of the offer is sent.");
  assert.deepEqual(
    (await mailpit.mails()).map(({ Subject }) => Subject),
    ["Our offer for order 1844"],
  );
});

test("the bot's own buttons stay the bot's, even one named approve", async () => {
  const pressed: (string | undefined)[] = [];
  bot.onAction("approve", (event) => void pressed.push(event.value));
  assert.equal((await POST(click("1700000000.000100", "approve", "holiday-7"))).status, 200);
  await until("the bot's handler", () => pressed.length > 0);
  assert.deepEqual(pressed, ["holiday-7"]);
});

test("odd calls are left unread, and a gate that is down is an error for Slack to show", async () => {
  for (const body of ["", "payload=null", "payload=%7B", "command=%2Foffer"]) {
    const request = signed("application/x-www-form-urlencoded", body);
    assert.equal(await forwardSlack(request), undefined);
    assert.equal(await request.text(), body);
  }
  const url = `http://127.0.0.1:${await freePort()}`;
  assert.equal((await forwardSlack(click("1.1", "approve", "visto:sales:x"), { url }))?.status, 502);
});
