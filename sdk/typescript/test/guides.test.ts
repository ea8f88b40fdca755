/** Runs the guides' snippets as they are printed. The Workflow guide's are in workflow.test.ts. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { type ApprovalRequest, Visto } from "visto";
import { Child, Gate, scratch, until } from "visto-harness";
import { Chats } from "visto-harness/chats";

import {
  background,
  callingModel,
  openGate,
  readPage,
  serve,
  untilPending,
  untilStatus,
  writeSnippets,
} from "./support.ts";

const { gate, reviewer, reviewerToken, addAgent } = await openGate();
// Inside the workspace, so that the snippets' imports resolve.
const directory = scratch(import.meta.dirname);
writeSnippets("guides/sdk.md", directory);
writeSnippets("reference/typescript.md", directory);
writeSnippets("guides/slack.md", directory);
writeSnippets("guides/chat.md", directory);
writeFileSync(join(directory, "given.d.ts"), "declare const bot: { webhooks: { slack(request: Request): Response } };");
const lengths = ["guides/langgraph-js.md", "guides/ai-sdk.md", "guides/workflow.md"].map((guide) =>
  writeSnippets(guide, directory),
);

function run(t: TestContext, file: string, env: Record<string, string>) {
  const child = new Child(process.execPath, [join(directory, file)], { env });
  t.after(() => child.kill());
  return child;
}

/** A gate with the guide's own `visto.toml`, and an agent. */
async function gateOf(t: TestContext, guide: string, env: Record<string, string> = {}, relayUrl = "") {
  const [, text = ""] = /^```toml\n([^]*?)^```/m.exec(readPage(guide)) ?? [];
  const config = join(scratch(), "visto.toml");
  writeFileSync(config, `server.listen = "\${VISTO_LISTEN}"\n${text.replace("http://127.0.0.1:3000", relayUrl)}`);
  const own = await Gate.launch({ config, env });
  t.after(() => own.kill());
  const { key } = await own.addAgent("agent");
  return { own, key, agent: new Visto({ url: own.url, token: key }) };
}

test("each framework's first integration is under 20 lines, and every snippet type-checks", async () => {
  assert.ok(
    lengths.every((lines) => lines > 0 && lines < 20),
    String(lengths),
  );
  writeFileSync(
    join(directory, "tsconfig.json"),
    JSON.stringify({
      extends: "../../tsconfig.json",
      compilerOptions: { noEmit: true, declaration: false, rootDir: "." },
      include: ["."],
    }),
  );
  await new Child(join(import.meta.dirname, "../../../node_modules/.bin/tsc"), ["-p", directory]).succeeds();
});

test("a first request", async (t) => {
  const { own, agent, key } = await gateOf(t, "guides/sdk.md");
  const person = new Visto({ url: own.url, token: await own.addPerson("you@example.com", "refunds.approve") });
  const child = run(t, "first.mts", { VISTO_URL: own.url, VISTO_TOKEN: key });
  const { id, delivery } = await person.decide(await untilPending(agent), "approve");
  assert.equal(await child.succeeds(), `Refunding 10.10 ${delivery.idempotency_key}\n`);
  assert.equal((await agent.get(id)).state, "sent");
});

test("the ready-made relay, with only the variables that the guide sets", async (t) => {
  const chats = await Chats.launch();
  t.after(() => chats.close());
  const { discord } = chats;
  const [user, { channel }] = [discord.newUser(), discord.newPlace()];
  const secret = { VISTO_CHANNEL_SECRET: `whsec_${"a".repeat(32)}` };
  const { own, agent } = await gateOf(t, "guides/chat.md", secret, chats.botUrl);
  const values = Object.entries({ ...discord.env, ...secret, VISTO_URL: own.url, VISTO_PLACE: channel });
  const unset = chats.all.flatMap(({ env }) => Object.keys(env)).map((name) => [name, ""]);
  const set = values.filter(([name]) => readPage("guides/chat.md").includes(` ${name}=`));
  const program = join(import.meta.dirname, "../dist/chat/relay.js");
  const relay = await chats.startBot([program], Object.fromEntries([...unset, ...set]));
  t.after(() => relay.kill());

  await own.command("check", "--channels");
  await own.addPerson("you@example.com", "offers.approve");
  assert.match(await discord.confide(user, await own.linkCode("you@example.com", "bot")), /^Linked\./);
  const { id } = await agent.propose({ action: "send_offer", content: { to: "customer@example.com", text: "Hello" } });
  await discord.deliver(discord.pressOf(user, await discord.seen(id), "Approve"));
  assert.equal((await agent.wait(id)).state, "sent");
  assert.deepEqual(chats.violations, []);
});

test("files and edits", async () => {
  const { quote } = await import(join(directory, "quote.ts"));
  const pdf = new TextEncoder().encode("%PDF-1.7");
  const { bytes, edited_by, content } = await quote((await addAgent()).agent, reviewer, pdf);
  assert.deepEqual([bytes, edited_by, content.text], [pdf, "reviewer@example.com", "Hello"]);
});

test("the worker", async (t) => {
  const { agent, env } = await addAgent();
  const child = run(t, "worker.ts", env);
  await reviewer.decide(
    await agent.propose({ action: "anything", content: {}, continuation: { thread: "chat-7" } }),
    "reject",
  );
  await child.prints("chat-7: rejected");
  assert.equal(await child.kill("SIGTERM"), 0);
});

test("the panel", async (t) => {
  const { panel } = await import(join(directory, "panel.ts"));
  let shown: ApprovalRequest[] | undefined;
  background(t, (signal) =>
    panel(
      gate.url,
      () => reviewerToken,
      (open: ApprovalRequest[]) => (shown = open),
      signal,
    ),
  );
  await until("the first list", () => shown);
  const { id } = await (await addAgent()).agent.propose({ action: "anything", content: {} });
  assert.equal((await until("the new request", () => shown?.find((request) => request.id === id))).state, "pending");
});

test("LangGraph.js", async (t) => {
  const { agent, env } = await addAgent();
  const child = run(t, "bot.ts", env);
  const { id } = await reviewer.decide(await untilPending(agent), "approve");
  await child.prints("chat-7 Refunded 25.");
  assert.equal((await untilStatus(agent, id, "continued")).state, "sent");
});

test("AI SDK", async () => {
  const { agent, env } = await addAgent();
  Object.assign(process.env, env);
  const { reply } = await import(join(directory, "agent.ts"));
  assert.match(
    await reply(callingModel("refund", '{"amount":25}'), "7", [{ role: "user", content: "Refund me" }]),
    /"status":"pending"/,
  );
  assert.equal((await untilPending(agent)).scope, "shop/chat/7");
});

test("sharing a Slack app", async (t) => {
  process.env.VISTO_URL = await serve(t, (request, _, response) => response.end(request.url));
  Object.assign(globalThis, { bot: { webhooks: { slack: () => new Response("the bot") } } });
  const { POST } = await import(join(directory, "app/slack/route.ts"));
  const click = async (value: string) => {
    const body = new URLSearchParams({ payload: JSON.stringify({ actions: [{ value }] }) });
    return (await POST(new Request("http://127.0.0.1/slack", { method: "POST", body }))).text();
  };
  assert.deepEqual([await click("visto:sales:x"), await click("other")], ["/slack/interactions", "the bot"]);
});
