/** The ready relay, with the real adapters, against mocks of the four services. The offer example has the whole story. */

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";

import { Webhook } from "standardwebhooks";
import { Visto } from "visto";
import { Child, Gate } from "visto-harness";
import { Chats, holdToSchemas, type MockChat } from "visto-harness/chats";

const RELAY = join(import.meta.dirname, "../dist/chat/relay.js");
const VISTO_CHANNEL_SECRET = `whsec_${randomBytes(24).toString("base64")}`;
const chats = await Chats.launch();
const { teams, discord, whatsapp, gchat } = chats;
const gate = await Gate.launch({
  config: join(import.meta.dirname, "chat.toml"),
  env: { BOT_URL: chats.botUrl, VISTO_CHANNEL_SECRET },
});
const agent = new Visto({ url: gate.url, token: (await gate.addAgent("agent")).key });
const deskAt = <Chat extends MockChat>(chat: Chat, user = chat.newUser()) => ({ chat, user, ...chat.newPlace(user) });
const desks = [deskAt(teams), deskAt(discord), deskAt(whatsapp), deskAt(gchat)] as const;
const usual = gchat.newPlace();
const startRelay = () =>
  chats.startBot([RELAY], {
    VISTO_URL: gate.url,
    VISTO_CHANNEL_SECRET,
    VISTO_PLACE: usual.thread,
    VISTO_THREADS: desks.map(({ channel }) => channel).join(", "),
    VISTO_WHATSAPP_TEMPLATE: "approval_waits:en_US",
  });
let relay = await startRelay();
after(() => Promise.all([relay.kill(), gate.kill(), chats.close()]));
afterEach(() => assert.deepEqual(chats.violations, [], relay.output));

async function link(chat: MockChat, user: string, channel: string, grant: string): Promise<void> {
  const email = `${channel}.${chat.name}@example.com`;
  await gate.addPerson(email, grant);
  assert.match(await chat.confide(user, await gate.linkCode(email, channel)), /^Linked\./);
}

function ask(card_thread?: string, more: object = {}, action = "ask") {
  return agent.propose({ action, card_thread, content: { name: randomUUID().slice(0, 8), ...more } });
}

test("the relay says what it lacks, is checked by the gate, and links accounts only in private", async () => {
  const lacking = new Child(process.execPath, [RELAY], { env: { DISCORD_BOT_TOKEN: "x", VISTO_URL: gate.url } });
  assert.equal(await lacking.exited, 1);
  assert.match(lacking.output, /^error: Set VISTO_CHANNEL_SECRET, DISCORD_PUBLIC_KEY, DISCORD_APPLICATION_ID\./);
  assert.match(await gate.command("check", "--channels"), /team works: .*teams, discord, whatsapp, gchat/);
  for (const { chat, user } of desks) await link(chat, user, "team", "review");

  const { user, place, channel } = deskAt(teams);
  await gate.addPerson("careless@example.com", "review");
  const code = await gate.linkCode("careless@example.com", "team");
  assert.match(await teams.told(user, () => teams.deliver(teams.message(user, code, place))), /^Others can read/);
  assert.match(await teams.confide(user, code), /has been used/);
  await teams.deliver(teams.message(user, "place", place));
  await teams.seen(`VISTO_PLACE: \`${channel}\``);
});

test("an agent's text stays literal", async () => {
  const texts = ["**evil** _evil_ ~evil~ ``` `evil`", "[evil](https://evil.example) evil.example/x"];
  texts.push('<a href="evil">x</a> <at>evil</at> <users/evil> <@&1> @everyone evil', "&lt;evil\n> evil\n# evil");
  texts.push("{{emoji:thumbs_up}} {{DATE(2030-01-01T00:00:00Z, evil)}} 10.10");
  for (const { chat, thread, place } of desks) {
    const { id } = await ask(thread, { text: texts.join("\n"), "*evil* <evil> [evil](evil)": "x" });
    const card = await chat.seen(id);
    assert.deepEqual([card.place, "Approve" in card.buttons], [place, true], chat.name);
    for (const text of [...texts, "*evil* <evil> [evil](evil)"])
      assert.ok(card.text.replaceAll("\u200b", "").includes(text), `${chat.name} shows ${card.text}`);
    // Discord's labels are live, with each sign escaped.
    assert.doesNotMatch(card.live.replaceAll(" evil ", ""), /evil|@everyone/, chat.name);
  }
});

test("a card is whole up to each service's limit, and past it has no Approve", async () => {
  const sizes = { teams: [30_000, 45_000], discord: [2500, 4000], whatsapp: [500, 1000], gchat: [20_000, 30_000] };
  for (const { chat, thread, user } of desks) {
    const [fits = "", long] = sizes[chat.name].map((size) => `${"x".repeat(size)} the last words`);
    const whole = await chat.seen((await ask(thread, { text: fits })).id, fits);
    // WhatsApp has room for three buttons.
    const isOffered = chat !== whatsapp;
    assert.deepEqual(
      [Object.keys(whole.buttons).length, whole.text.includes("next hour")],
      [isOffered ? 4 : 3, isOffered],
    );
    const request = await ask(thread, { text: long });
    const cut = await chat.seen(request.id, "cannot be shown whole");
    assert.deepEqual([Object.keys(cut.buttons), cut.text.includes("xxx")], [["Reject", "Request changes"], false]);
    await chat.deliver(chat.pressOf(user, cut, "Reject"));
    assert.deepEqual((await chat.seen(request.id, "Rejected by")).buttons, {});
  }
});

test("a thread that is not allowed, is made up or refuses the card gives way to the usual place", async () => {
  const [ours, theirs] = desks;
  const elsewhere = ours.thread.replace(/[^:]+$/, Buffer.from("https://evil.example/").toString("base64url"));
  const threads = [
    elsewhere,
    `${theirs.thread}/../1`,
    `${theirs.channel}:1`,
    `${ours.thread}:odd`,
    "slack:C1:1.2",
    "",
    "x",
  ];
  for (const thread of [...chats.all.map((chat) => deskAt(chat).thread), ...threads])
    assert.equal((await gchat.seen((await ask(thread)).id)).place, usual.place, thread);
  discord.faults.push([403, { message: "Missing Access", code: 50001 }]);
  teams.faults.push([404, { error: { code: "ConversationNotFound" } }]);
  for (const { thread } of [ours, theirs]) assert.equal((await gchat.seen((await ask(thread)).id)).place, usual.place);
});

test("a card outlasts a service's bad moments", async () => {
  await gate.untilCardsAreStored();
  discord.faults.push([429, { message: "You are being rate limited.", retry_after: 0.3, global: false }]);
  teams.faults.push([502, { error: { code: "ServiceError" } }]);
  whatsapp.faults.push([500, { error: { code: 131000, message: "Something went wrong" } }]);
  gchat.faults.push([503, { error: { code: 503, status: "UNAVAILABLE" } }]);
  const asked = await Promise.all(desks.map(async (desk) => ({ ...desk, id: (await ask(desk.thread)).id })));
  for (const { chat, place, id } of asked) assert.equal((await chat.seen(id)).place, place);
});

test("a repeated push posts nothing, an older redraw changes nothing, and an unsigned one is refused", async () => {
  const empty = {
    warnings: [],
    fields: [],
    facts: [],
    status: [],
    buttons: [],
    link: { label: "Open", url: gate.url },
  };
  const push = async (type: string, fields: object, secret = VISTO_CHANNEL_SECRET) => {
    const [body, now] = [JSON.stringify({ type, data: { id: "msg_1", ...empty, ...fields } }), new Date()];
    const headers = {
      "webhook-id": "msg_1",
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": new Webhook(secret).sign("msg_1", now, body),
    };
    const answer = await fetch(`${chats.botUrl}/visto`, { method: "POST", headers, body });
    return { status: answer.status, ...((await answer.json()) as { posted?: string }) };
  };
  assert.equal((await push("card", { lead: "Made up" }, `whsec_${"A".repeat(32)}`)).status, 401);
  const { posted } = await push("card", { lead: "Made up", version: 1 });
  assert.equal((await push("card", { lead: "Made up", version: 1 })).posted, posted);
  for (const version of [3, 2]) await push("redraw", { lead: `Made up ${version}`, version, posted });
  const leads = gchat.messages.map(({ text }) => text.split("\n")[0]).filter((lead) => lead?.startsWith("Made up"));
  assert.deepEqual(leads, ["Made up 3"]);
});

test("a Teams dialog that is refused keeps what was written", async () => {
  const { thread, user } = desks[0];
  const request = await ask(thread);
  const submit = await teams.openDialog(user, await teams.seen(request.id));
  await agent.withdraw(request.id);
  const { label, value } = (await submit("Shorter, please")).body[0];
  assert.deepEqual([/no longer possible/.test(label), value], [true, "Shorter, please"]);
});

test("direct cards reach each service after a restart, and after 24 hours WhatsApp invites first, once", async () => {
  const people = [teams, discord, gchat].map((chat: MockChat) => ({ chat, user: chat.newUser() }));
  for (const { chat, user } of people) await link(chat, user, "each", "review.alone");
  await gate.untilCardsAreStored();
  await relay.kill();
  relay = await startRelay();
  const away = whatsapp.newUser();
  await gate.addPerson("away@example.com", "review.alone");
  await whatsapp.told(away, async () => {
    await whatsapp.deliver(whatsapp.message(away, await gate.linkCode("away@example.com", "each"), undefined, 23.9));
  });
  whatsapp.windows.delete(away);

  const requests = [await ask(undefined, {}, "ask_each"), await ask(undefined, {}, "ask_each")] as const;
  for (const { chat, user } of people) assert.equal((await chat.seen(requests[1].id)).onlyFor, user);
  const invitation = await whatsapp.seen("template approval_waits en_US");
  await whatsapp.deliver(whatsapp.pressOf(away, invitation, "Show"));
  const [first, second] = [await whatsapp.seen(requests[0].id), await whatsapp.seen(requests[1].id)];
  assert.equal(whatsapp.messages.filter(({ text }) => text.startsWith("template")).length, 1);

  await agent.withdraw(requests[0].id);
  await whatsapp.seen(requests[0].id, "Withdrawn");
  assert.match(await whatsapp.refusal(away, first, "Approve"), /no longer possible.*Withdrawn/);
  assert.equal(await whatsapp.refusal(away, second, "Approve"), "Your decision is in.");
  assert.equal((await agent.get(requests[1].id)).state, "approved");
});

test("all that the relay has sent fits the services' own schemas", () => holdToSchemas(chats.all));
