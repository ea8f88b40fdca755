import assert from "node:assert/strict";
import { createHash, randomBytes, verify } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import * as visto from "visto";
import { ExactNumber, type Hint, Visto } from "visto";
import { Gate, until } from "visto-harness";

import { background, openGate, serve } from "./support.ts";

const { gate, reviewer, addAgent } = await openGate();

test("a draft is completed, sent back, revised and approved", async () => {
  const { agent } = await addAgent();
  const draft = await agent.propose({ action: "refund", content: {}, expires_at: new Date(Date.now() + 3_600_000) });
  assert.deepEqual([draft.state, draft.missing], ["draft", ["amount"]]);
  const second = await agent.revise(draft, { amount: 30 }, { summary: "Late delivery" });
  assert.equal((await agent.wait(draft.id, { timeout: 1 })).outcome, null);

  const waiting = agent.wait(draft.id);
  await reviewer.decide(second, "request_changes", { comment: "Less" });
  assert.equal((await waiting).decisions[0]?.comment, "Less");
  const third = await agent.revise(second, { amount: 20 });
  await assert.rejects(reviewer.decide(second, "approve"), visto.StaleDigestError);
  assert.equal((await reviewer.decide(third, "approve")).outcome, "approved");
  assert.deepEqual((await agent.revision(draft.id, 2)).content, { amount: 30 });
  assert.equal((await agent.events(draft.id))[0]?.type, "proposed");
});

test("a proposal joins until its approval is claimed, and its answer and receipt can be read", async () => {
  const { agent } = await addAgent();
  const call = (conversation: string, wait?: number) =>
    agent.propose({ action: "refund", content: { amount: 30 }, join: { conversation, wait } });
  const first = await call("one");
  assert.notEqual((await call("two")).id, first.id);
  await reviewer.decide(first, "approve");
  const held = await call("one", 60);
  assert.deepEqual([held.id, held.outcome], [first.id, "approved"]);
  await agent.claim(held, "mine");
  await agent.report(held.id, "mine", "sent", { response: "Done" });
  assert.notEqual((await call("one")).id, first.id);

  assert.equal(await agent.response(first.id), "Done");
  const [head, body, signature] = (await agent.receipt(first.id)).split(".");
  assert.ok(
    verify(null, Buffer.from(`${head}.${body}`), await agent.receiptKey(), Buffer.from(signature!, "base64url")),
  );
});

test("actions are listed for a scope", async () => {
  const { agent } = await addAgent();
  assert.deepEqual(await agent.actions({ scope: "sales" }), await agent.actions());
  await assert.rejects(agent.actions({ scope: "/" }), visto.InvalidError);
});

test("digits survive the gate, and a revision made from what was read changes nothing", async () => {
  const { agent } = await addAgent();
  const request = await agent.propose({
    action: "anything",
    content: { id: 9007199254740993n, price: new ExactNumber("10.10") },
  });
  const { content } = await reviewer.get(request.id);
  assert.deepEqual(content, { id: new ExactNumber("9007199254740993"), price: new ExactNumber("10.10") });
  assert.equal((await agent.revise(request, content)).revision, 1);
});

test("each refusal has its class", async () => {
  const { agent } = await addAgent();
  const request = await agent.propose({ action: "refund", key: "k", content: { amount: 5 } });
  await assert.rejects(agent.propose({ action: "refund", key: "k", content: { amount: 6 } }), visto.KeyConflictError);
  await assert.rejects(agent.decide(request, "approve"), visto.ForbiddenError);
  await assert.rejects((await addAgent()).agent.get(request.id), visto.NotFoundError);
  assert.equal((await agent.list({ agent: request.agent, key: "k" })).items.length, 1);
  assert.deepEqual((await agent.list({ agent: "another" })).items, []);
  await assert.rejects(new Visto({ url: gate.url, token: "wrong" }).list(), visto.UnauthenticatedError);
  await assert.rejects(
    agent.propose({ action: "anything", content: { text: "x".repeat(2 << 20) } }),
    visto.TooLargeError,
  );
  await assert.rejects(
    agent.propose({ action: "anything", content: JSON.parse(`{"a":${"[".repeat(70)}${"]".repeat(70)}}`) }),
    visto.MalformedError,
  );
  await assert.rejects(
    agent.revise(request, { amount: "89,10" }),
    (error) => error instanceof visto.InvalidError && error.errors[0]?.field === "content.amount",
  );
  await agent.withdraw(request.id, { reason: "Not needed" });
  await assert.rejects(reviewer.decide(request, "approve"), {
    name: "WrongStateError",
    state: "withdrawn",
    status: 409,
  });
  await assert.rejects(reviewer.replay(request.id), visto.WrongStateError);
  const brief = await agent.propose({ action: "refund", content: { amount: 7 }, expires_in: 2 });
  await assert.rejects(reviewer.decide(await agent.wait(brief.id), "approve"), visto.ExpiredError);
});

test("a write whose answer is lost happens once", async () => {
  const { agent, key } = await addAgent();
  let calls = 0;
  const lossy = new Visto({
    url: gate.url,
    token: key,
    fetch: async (url, init) => {
      const response = await fetch(url, init);
      if (++calls % 2 === 1) throw new TypeError("cut");
      return response;
    },
  });
  const revised = await lossy.revise(await lossy.propose({ action: "refund", content: { amount: 5 } }), { amount: 6 });
  await reviewer.decide(revised, "approve");
  let runs = 0;
  await lossy.guard(revised, () => ++runs);
  assert.deepEqual(
    (await agent.list()).items.map(({ revision, state }) => [revision, state]),
    [[2, "sent"]],
  );
  assert.deepEqual([runs, calls], [1, 8]);
});

test("iterate walks every page of a filter", async () => {
  const { agent } = await addAgent();
  for (const n of [1, 2, 3, 4, 5, 6])
    await agent.propose({ action: "anything", content: { n }, continuation: { thread: n === 3 ? "other" : "a&b=ü" } });
  const found = [];
  for await (const request of agent.iterate({ thread: "a&b=ü", limit: 2 })) found.push(request.content.n);
  assert.deepEqual(found, [6, 5, 4, 2, 1]);
});

test("a file goes up and comes down unchanged, only for those who may see it", async () => {
  const { agent } = await addAgent();
  const bytes = randomBytes(3 << 20);
  const file = await agent.upload(new File([bytes], "año & co.pdf", { type: "application/pdf" }));
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  assert.deepEqual(file, {
    id: file.id,
    name: "año & co.pdf",
    media_type: "application/pdf",
    size: bytes.length,
    sha256,
  });
  const request = await agent.propose({ action: "quote", content: { text: "Hello", attachment: file.id } });
  assert.deepEqual(request.files, [file]);
  assert.ok(bytes.equals(await reviewer.download(request.id, file.id)));
  await assert.rejects((await addAgent()).agent.download(request.id, file.id), visto.NotFoundError);
  await assert.rejects(agent.upload(new File([new Uint8Array((20 << 20) + 1)], "big")), visto.TooLargeError);
});

test("watch gives hints, and connects again after the gate is killed", async (t) => {
  const { agent } = await addAgent();
  const hints: Hint[] = [];
  background(t, async (signal) => {
    for await (const hint of reviewer.watch({ signal })) hints.push(hint);
  });
  for (const round of [1, 2]) {
    await until("a connection", () => hints.filter(({ type }) => type === "connected").length === round);
    const { id } = await agent.propose({ action: "anything", content: { round } });
    assert.deepEqual(await until("a hint", () => hints.find((hint) => "id" in hint && hint.id === id)), {
      type: "changed",
      id,
      state: "pending",
    });
    if (round === 1) await gate.kill().then(() => gate.start());
  }
  await assert.rejects(new Visto({ url: gate.url, token: "wrong" }).watch().next(), visto.UnauthenticatedError);
});

test("a request has its facts and its steps", async (t) => {
  const origin = await serve(t, (_request, _body, response) => response.end('{"price":120.5}'));
  const folder = mkdtempSync(join(tmpdir(), "visto-facts-"));
  t.after(() => {
    rmSync(folder, { recursive: true });
  });
  const config = join(folder, "visto.toml");
  writeFileSync(
    config,
    `${readFileSync(join(import.meta.dirname, "visto.toml"), "utf8")}
    [destinations.shop]
    type = "http"
    url = "${origin}"
    [actions.discount]
    permission = "review"
    facts.order = { via = "shop", path = "/order", fields.price = { from = "/price", type = "number" } }
    rules = [{ when = "facts.order.price > 100", then = "require", permission = "finance", step = 2 }]`,
  );
  const own = await Gate.launch({ config });
  t.after(() => own.kill());
  const agent = new Visto({ url: own.url, token: (await own.addAgent("bot")).key });
  const ana = new Visto({ url: own.url, token: await own.addPerson("ana@example.com", "review") });

  const first = await agent.propose({ action: "discount", content: {} });
  assert.deepEqual(first.facts, { order: { price: 120.5 } });
  const read_at = first.fact_sources[0]?.read_at ?? "";
  assert.deepEqual(first.fact_sources, [{ name: "order", destination: "shop", origin, read_at, changed: [] }]);
  assert.ok(Math.abs(Date.parse(read_at) - Date.parse(first.created_at)) < 60_000);
  const revision = await agent.revision(first.id, 1);
  assert.deepEqual([revision.facts, revision.fact_sources], [first.facts, first.fact_sources]);
  const second = await ana.decide(first, "approve");
  assert.deepEqual([first.step, second.step], [1, 2]);
  assert.deepEqual(second.steps, [
    { step: 1, permissions: ["review"], needed: 1, given: 1 },
    { step: 2, permissions: ["finance"], needed: 1, given: 0 },
  ]);
});

test("a person names and ends a stand-in", async () => {
  await gate.addPerson("deputy@example.com");
  const named = await reviewer.addDelegation("deputy@example.com", { ends_at: new Date(Date.now() + 3_600_000) });
  assert.deepEqual(await reviewer.delegations(), [named]);
  await reviewer.revokeDelegation(named.id);
  assert.deepEqual(await reviewer.delegations(), []);
});

test("a standing approval covers a later request until it is revoked", async () => {
  const { agent } = await addAgent();
  const restart = (n: number) => agent.propose({ action: "anything", content: { service: "web", n } });
  await reviewer.decide(await restart(1), "approve", { standing: { for: 600 } });
  const second = await restart(2);
  const [standing] = await reviewer.standingApprovals();
  assert.ok(standing);
  assert.deepEqual([standing.requests, standing.id], [[second.id], second.decisions[0]?.standing]);
  assert.deepEqual(await reviewer.revokeStandingApproval(standing.id), await reviewer.standingApproval(standing.id));
  assert.equal((await restart(3)).state, "pending");
});

test("an administrator pauses, previews and resumes", async () => {
  const { agent, name } = await addAgent();
  await gate.command("people", "add", "admin@example.com", "--admin");
  const token = (await gate.command("people", "token", "admin@example.com")).trim();
  const admin = new Visto({ url: gate.url, token });
  const request = await reviewer.decide(await agent.propose({ action: "refund", content: { amount: 5 } }), "approve");
  const { id } = await admin.pause({ agent: name }, { reason: "A leak" });
  assert.deepEqual(await admin.pauses(), [(await agent.get(request.id)).held]);
  await assert.rejects(agent.claim(request, "one"), visto.PausedError);
  const { seen, count } = await admin.previewResume(id);
  assert.deepEqual([count, (await admin.resume(id, { seen })).released], [1, 1]);
  assert.equal((await agent.claim(request, "one")).state, "sending");
});

test("a person makes, lists and revokes a token", async () => {
  const made = await reviewer.addToken("Reports", { expires_in: 3600 });
  const listed = (await reviewer.tokens()).find(({ id }) => id === made.id);
  assert.ok(made.expires_at);
  assert.deepEqual([listed?.label, listed?.expires_at, listed?.last_used_at], ["Reports", made.expires_at, null]);
  await reviewer.revokeToken(made.id);
  assert.ok((await reviewer.tokens()).every(({ id }) => id !== made.id));
});
