import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { Webhook } from "standardwebhooks";
import { ExactNumber } from "visto";
import { buildNitro, freePort, scratch, startNitro, until } from "visto-harness";

import { openGate, serve, untilPending, untilStatus, writeSnippets } from "./support.ts";

// The compiler treats a workspace's package differently, so this application gets its own copy, as a user's would.
const directory = scratch(import.meta.dirname);
cpSync(join(import.meta.dirname, "fixtures/app"), directory, { recursive: true });
for (const name of ["package.json", "dist"])
  cpSync(join(import.meta.dirname, "..", name), join(directory, "node_modules/visto", name), { recursive: true });
writeFileSync(
  join(directory, "package.json"),
  JSON.stringify({ name: "app", type: "module", dependencies: { visto: "*", workflow: "*" } }),
);
cpSync(join(import.meta.dirname, "../../../examples/offer/src/recover.ts"), join(directory, "recover.ts"));
writeSnippets("guides/workflow.md", directory);
await buildNitro(directory);

const { gate, reviewer, addAgent } = await openGate();
const port = await freePort();
const url = `http://127.0.0.1:${port}`;
const { agent, env, secret } = await addAgent("--callback", `${url}/visto`);
const data = scratch();
const startApp = (overrides = {}) =>
  startNitro(directory, port, data, { ...env, VISTO_CALLBACK_URL: `${url}/visto`, ...overrides });
let app = await startApp();
after(() => app.kill());

/** Starts a run, and gives a function that waits for what it returns. */
async function start(workflow: string, ...args: unknown[]) {
  const run = await (await fetch(`${url}/${workflow}`, { method: "POST", body: JSON.stringify(args) })).text();
  return async () => (await fetch(`${url}/${run}`, { signal: AbortSignal.timeout(90_000) })).json();
}

async function push(continuation: object, key = secret) {
  const [body, now] = [JSON.stringify({ type: "continuation", data: continuation }), new Date()];
  const headers = {
    "webhook-id": "con_1",
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(key).sign("con_1", now, body),
  };
  return (await fetch(`${url}/visto`, { method: "POST", headers, body })).status;
}

for (const [verdict, outcome] of [
  ["approve", "approved"],
  ["reject", "rejected"],
  ["request_changes", "changes_requested"],
] as const) {
  test(`the guide's workflow gives ${outcome}`, async () => {
    const result = await start("refund", 25);
    const { id } = await reviewer.decide(await untilPending(agent), verdict, { comment: "Because" });
    assert.deepEqual(await result(), { outcome, comment: "Because" });
    await untilStatus(agent, id, "continued");
  });
}

test("silence gives expired", async () => {
  const result = await start("probe", { action: "refund", content: { amount: 25 }, expires_in: 2 });
  assert.deepEqual(await result(), { outcome: "expired", revision: 1, done: false });
});

test("a rule's instant decision is not missed", async () => {
  assert.deepEqual(await (await start("refund", 0.5))(), { outcome: "approved", comment: null });
});

test("a push with a wrong signature, or about an earlier revision, resumes nothing, and digits cross steps", async () => {
  const result = await start("probe", { action: "refund", content: { amount: 25 } }, "20.50");
  const first = await untilPending(agent);
  const thread = first.continuation?.thread;
  assert.equal(await push({ thread, request: { ...first, outcome: "rejected" } }, (await addAgent()).secret), 401);
  assert.equal(await push({ thread: "visto:nobody", request: first }), 410);

  const sentBack = await reviewer.decide(first, "request_changes", { comment: "Less" });
  const second = await untilPending(agent);
  assert.deepEqual(second.content, { amount: new ExactNumber("20.50") });
  assert.equal(await push({ thread, request: sentBack }), 204);
  await reviewer.decide(second, "approve", { content: { amount: new ExactNumber("10.10") } });
  assert.deepEqual(await result(), { outcome: "approved", revision: 3, done: '{"amount":10.10}' });
});

test("a revision that changes nothing returns at once", async () => {
  const result = await start("probe", { action: "refund", content: { amount: 25 } }, "25");
  await reviewer.decide(await untilPending(agent), "request_changes", { comment: "Less" });
  assert.deepEqual(await result(), { outcome: "changes_requested", revision: 1, done: false });
});

test("a run that is killed before it hears the gate's answer asks once, and still gets the outcome", async (t) => {
  const deaf = await serve(t, (request, body) => {
    const headers = { authorization: `Bearer ${env.VISTO_TOKEN}`, "content-type": "application/json" };
    return fetch(gate.url + request.url, { method: "POST", headers, body: String(body) });
  });
  await app.kill();
  app = await startApp({ VISTO_URL: deaf });
  const result = await start("refund", 77);
  const request = await untilPending(agent);
  await app.kill();
  await reviewer.decide(request, "reject");
  app = await startApp();
  assert.deepEqual(await result(), { outcome: "rejected", comment: null });
  assert.equal((await agent.list()).items.filter(({ content }) => content.amount === 77).length, 1);
});

test("a refusal fails the run with its cause", async () => {
  const failure = async (proposal: object) =>
    JSON.stringify(await (await start("probe", { action: "refund", ...proposal }))());
  assert.match(await failure({ content: { amount: "89,10" } }), /InvalidError.*amount/);
  assert.match(await failure({ content: { amount: 5 }, callback_url: `${url}/other` }), /InvalidError.*url/);
  await start("probe", { action: "refund", key: "once", content: { amount: 5 } });
  await until("the first run's request", async () => (await agent.list({ key: "once" })).items[0]);
  assert.match(await failure({ key: "once", content: { amount: 5 } }), /KeyConflictError/);
});
