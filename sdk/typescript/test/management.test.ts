import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { AwaitingApprovalError, ForbiddenError, Visto } from "visto";
import { Gate, scratch } from "visto-harness";

import { openGate } from "./support.ts";

const { gate, reviewer } = await openGate();

test("a tenant is signed up, used and taken away", async () => {
  const product = new Visto({ url: gate.url, token: (await gate.command("keys", "add", "product")).trim() });
  const scope = "shop/añil #1";
  const crm = { type: "http", url: "https://crm.example.com", headers: { "X-Key": "secret" } };
  const settings = { label: "Añil", destinations: { crm }, actions: { step: { permission: "review" } } };
  const put = await product.putTenant(scope, settings);
  assert.deepEqual(put.destinations.crm?.headers, { "X-Key": "********" });
  assert.deepEqual(await product.putTenant(scope, await product.tenant(scope)), put);
  assert.deepEqual(await product.tenants({ limit: 1 }), { items: [{ scope, label: "Añil" }], next_cursor: null });
  await assert.rejects(product.tenant("shop/../other"), TypeError);

  const { name } = await product.addAgent("shop-bot", { actions: ["step"], scopes: [scope] });
  assert.deepEqual([await product.changeAgent(name, { actions: [] })], await product.agents());
  const bot = new Visto({ url: gate.url, token: (await product.rotateAgent(name)).key });
  const request = await bot.propose({ action: "step", content: {}, scope, title: "A fee" });
  assert.deepEqual([request.title, request.title_by_agent], ["A fee", true]);
  assert.equal((await bot.revise(request, {}, { title: "One fee" })).title, "One fee");
  await assert.rejects(product.get(request.id), ForbiddenError);
  await assert.rejects(reviewer.signInLink({ next: "/" }), /sign_in_url/);

  const email = "owner@example.com";
  assert.deepEqual(await product.invite(email, { admin_of: [scope] }), { email, url: null, undelivered: true });
  assert.deepEqual((await product.changePerson(email, { grant: [`review@${scope}`] })).admin_of, [scope]);
  await assert.rejects(product.confirmPasskey(email, "3f9a1c0e7b2d4856"), ForbiddenError);
  await assert.rejects(product.removePasskey(email, "3f9a1c0e7b2d4856"), ForbiddenError);
  await product.deleteTenant(scope);
  assert.equal((await reviewer.get(request.id)).state, "withdrawn");
  await product.removeAgent(name);
  await product.removePerson(email);
  assert.ok((await product.people()).every((person) => person.email !== email));
});

test("a change that waits for a second administrator is not taken for done", async (t) => {
  const config = join(scratch(), "visto.toml");
  const usual = readFileSync(join(import.meta.dirname, "visto.toml"), "utf8");
  writeFileSync(config, usual.replace("[server]", "[server]\nadmin_approvals = 2"));
  const own = await Gate.launch({ config });
  t.after(() => own.kill());
  const product = new Visto({ url: own.url, token: (await own.command("keys", "add", "product")).trim() });
  await assert.rejects(
    product.putTenant("shop/new", {}),
    (error) => error instanceof AwaitingApprovalError && error.request?.startsWith("req_") === true,
  );
});
