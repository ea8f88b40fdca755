/** The offer's whole story, through a real gate and the Chat SDK's real adapters, with mocks for the four services. */

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";

import { Gate, Mailpit, until } from "visto-harness";
import { Chats, holdToSchemas, HOST, type MockChat, type Seen } from "visto-harness/chats";

const [chats, mailpit] = [await Chats.launch(), await Mailpit.launch()];
const VISTO_CHANNEL_SECRET = `whsec_${randomBytes(24).toString("base64")}`;
const gate = await Gate.launch({
  config: join(import.meta.dirname, "chats.toml"),
  env: { SMTP_URL: mailpit.smtpUrl, BOT_URL: chats.botUrl, VISTO_CHANNEL_SECRET },
});
const { key } = await gate.addAgent("sales-bot");
const desks = chats.all.map((chat, index) => {
  const manager = chat.newUser();
  return { chat, manager, order: String(1850 + index), email: `${chat.name}@example.com`, ...chat.newPlace(manager) };
});
const usual = chats.teams.newPlace();
const startBot = () =>
  chats.startBot([HOST, join(import.meta.dirname, "src/chats.ts")], {
    VISTO_URL: gate.url,
    VISTO_TOKEN: key,
    VISTO_CHANNEL_SECRET,
    SALES_PLACE: usual.thread,
    SALES_THREADS: desks.map(({ channel }) => channel).join(" "),
  });
let bot = await startBot();
after(() => Promise.all([bot.kill(), gate.kill(), mailpit.child.kill(), chats.close()]));
afterEach(() => assert.deepEqual(chats.violations, [], bot.output));

async function write(chat: MockChat, user: string, text: string, place: string): Promise<string> {
  const before = chat.messages.length;
  await chat.deliver(chat.message(user, text, place));
  const isAnswer = (seen: Seen): boolean => seen.place === place && seen.text.startsWith("Revision");
  return (await until("the bot's answer", () => chat.messages.slice(before).find(isAnswer))).text;
}

async function untilTheSecondCard({ chat, manager, order, email, place }: (typeof desks)[number]) {
  await gate.addPerson(email, "offers.approve");
  const code = await gate.linkCode(email, "sales");
  const ask = `Make an offer for order ${order} to buyer@example.com.`;
  assert.equal(await write(chat, manager, ask, place), "Revision 1 of the offer is pending.");
  const first = await chat.seen("Approval needed", `order ${order}`, "buyer@example.com", "20% off", "79.20");
  assert.deepEqual([first.place, Object.keys(first.buttons)], [place, ["Approve", "Reject", "Request changes"]]);
  assert.equal(await write(chat, manager, "yes", place), "Revision 1 of the offer is pending.");

  // Delivered again once the account is linked, this press still counts for nothing.
  const early = chat.pressOf(manager, first, "Approve");
  assert.match(await chat.told(manager, () => chat.deliver(early)), /not linked/);
  assert.equal(await chat.confide(manager, code), `Linked. You now decide here as ${email}.`);
  assert.match(await chat.told(manager, () => chat.deliver(early)), /not linked/);

  await chat.requestChanges(manager, first, "At most 10% off, please.");
  await chat.seen("Changes requested by", "At most 10% off, please.");
  assert.equal(await write(chat, manager, "Any news?", place), "Revision 2 of the offer is pending.");
  return { first, second: await chat.seen("Approval needed", `order ${order}`, "89.10") };
}

test("on each service: a card, changes, a new card, a restart of both sides, one mail and a closed card", async () => {
  const cards = await Promise.all(desks.map(untilTheSecondCard));
  await gate.untilCardsAreStored();
  await Promise.all([bot.kill(), gate.kill()]);
  [bot] = await Promise.all([startBot(), gate.start()]);

  for (const [index, { chat, manager, order, place }] of desks.entries()) {
    const { first, second } = cards[index] ?? assert.fail();
    const mails = async () => (await mailpit.mails()).filter(({ Subject }) => Subject.endsWith(order));
    const approval = chat.pressOf(manager, second, "Approve");
    assert.match(await chat.refusal(chat.newUser(), second, "Approve"), /not linked/);
    assert.match(await chat.refusal(manager, first, "Approve"), /earlier revision/);
    const forged = Object.entries(approval.headers).map(([name, value]) => [name, `${value.slice(0, -8)}00000000`]);
    await chat.deliver({ ...approval, headers: Object.fromEntries(forged) }, 401);
    const token = /[0-9a-f]{8}\.[0-9a-f.]+/.exec(JSON.stringify(second.buttons.Approve))?.[0];
    const body = JSON.stringify({ token, account: `${chat.name}:${manager}` });
    const asAgent = { method: "POST", headers: { authorization: `Bearer ${key}` }, body };
    assert.equal((await fetch(`${gate.url}/v1/relay/presses`, asAgent)).status, 401);
    assert.deepEqual(await mails(), []);

    await chat.deliver(approval);
    const closed = await chat.seen("Sent", `order ${order}`, "It went out.");
    assert.deepEqual([closed.place, closed.buttons, closed.id === second.id], [place, {}, chat !== chats.whatsapp]);
    await chat.deliver(approval);
    await chat.deliver(chat.pressOf(manager, second, "Approve"));
    await chat.seen("You had already done that, and it counts once. The request is now: Sent.");
    const texts = (await mails()).map(({ Text }) => Text.trim().replaceAll(/\s+/g, " "));
    assert.deepEqual(texts, ["We can offer you 10% off. Price: 89.10 EUR"]);
  }
});

test("a customer's conversation gets the bot's answer, and the card goes to the usual place", async () => {
  const [{ whatsapp, teams }, customer] = [chats, chats.whatsapp.newUser()];
  await write(whatsapp, customer, "Make an offer for order 1860 to buyer@example.com.", customer);
  assert.equal((await teams.seen("Approval needed", "order 1860")).place, usual.place);
  assert.equal(whatsapp.messages.filter(({ place }) => place === customer).length, 1);
});

test("all that the bot has sent fits the services' own schemas", () => holdToSchemas(chats.all));
