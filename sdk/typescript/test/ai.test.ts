import assert from "node:assert/strict";
import { test } from "node:test";

import { generateText, isStepCount, type ToolSet } from "ai";
import { ExactNumber } from "visto";
import { approvalTools } from "visto/ai";

import { callingModel, openGate } from "./support.ts";

const { gate, reviewer, addAgent } = await openGate();

/** What a model gets for a call, through the real loop. */
async function call(tools: ToolSet, name: string, input: object | string) {
  const model = callingModel(name, typeof input === "string" ? input : JSON.stringify(input));
  const { type, value } = JSON.parse(
    (await generateText({ model, tools, prompt: "Go", stopWhen: isStepCount(2) })).text,
  );
  assert.equal(type, "json", JSON.stringify(value));
  return value;
}

test("the tools are the agent's actions, a status and a revision, and nothing else", async () => {
  const { agent } = await addAgent("--action", "refund");
  const model = callingModel("refund", '{"amount":5}');
  await generateText({ model, tools: await approvalTools(agent), prompt: "Go" });
  const tools = model.doGenerateCalls[0]?.tools;
  assert.deepEqual(
    tools?.map(({ name }) => name),
    ["refund", "request_status", "revise_request"],
  );
  assert.match(JSON.stringify(tools?.[0]), /Refund a customer/);
  assert.partialDeepStrictEqual(tools?.[0], { inputSchema: { properties: { amount: { type: "number" } } } });
  await assert.rejects(approvalTools(agent, { actions: ["quote"] }), /no action `quote`/);
});

test("an action with a dot gets a name that models take", async (t) => {
  const { agent } = await addAgent("--action", "refund");
  const [refund] = await agent.actions();
  const names = ["orders.refund", "request.status"];
  t.mock.method(agent, "actions", async () => names.map((name) => ({ ...refund, name })));
  const propose = t.mock.method(agent, "propose");
  const tools = await approvalTools(agent);
  assert.deepEqual(Object.keys(tools), ["orders_refund", "request_status_2", "request_status", "revise_request"]);
  await call(tools, "orders_refund", {});
  assert.equal(propose.mock.calls[0]?.arguments[0]?.action, "orders.refund");
});

test("a model learns of missing fields, the reviewer's comment and their edit", async () => {
  const { agent } = await addAgent();
  const tools = await approvalTools(agent, { scope: "shop/1", continuation: { thread: "1" } });
  const { request_id, status, missing } = await call(tools, "refund", {});
  assert.deepEqual([status, missing], ["draft", ["amount"]]);
  assert.equal(
    (await call(tools, "revise_request", { request_id, revision: 1, content: { amount: 30 } })).status,
    "pending",
  );

  await reviewer.decide(await reviewer.get(request_id), "request_changes", { comment: "Less" });
  assert.partialDeepStrictEqual(await call(tools, "request_status", { request_id }), {
    status: "changes_requested",
    comment: "Less",
  });
  assert.match(
    (await call(tools, "revise_request", { request_id, revision: 1, content: { amount: 20 } })).note,
    /at revision 2/,
  );
  assert.equal(
    (await call(tools, "revise_request", { request_id, revision: 2, content: { amount: 20 } })).comment,
    undefined,
  );

  await reviewer.decide(await reviewer.get(request_id), "approve", { content: { amount: new ExactNumber("10.10") } });
  assert.partialDeepStrictEqual(await call(tools, "request_status", { request_id }), {
    status: "approved",
    edited_by_reviewer: true,
    content: { amount: "10.10" },
  });
});

test("proposing what was rejected gives the reason and asks nobody", async () => {
  const { agent } = await addAgent();
  const tools = await approvalTools(agent);
  const { request_id } = await call(tools, "refund", { amount: 30 });
  await reviewer.decide(await reviewer.get(request_id), "reject", { comment: "Too late" });
  assert.partialDeepStrictEqual(await call(tools, "refund", { amount: 30 }), {
    request_id,
    status: "rejected",
    comment: "Too late",
  });
});

test("a model's mistakes come back as results that name them", async () => {
  const { agent } = await addAgent();
  const tools = await approvalTools(agent);
  assert.partialDeepStrictEqual(await call(tools, "refund", { amount: "89,10" }), {
    status: "error",
    errors: [{ field: "content.amount" }],
  });
  assert.match((await call(tools, "refund", '{"amount":9007199254740993}')).note, /15 digits/);
  for (const input of ["null", "{}", '{"request_id":".."}', '{"request_id":"req_x"}'])
    assert.equal((await call(tools, "request_status", input)).status, "error");
  assert.deepEqual((await agent.list()).items, []);
});

test("a model cannot reach another conversation's request", async () => {
  const { agent } = await addAgent();
  for (const options of [
    (id: string) => ({ scope: `shop/${id}` }),
    (thread: string) => ({ continuation: { thread } }),
  ]) {
    const { request_id } = await call(await approvalTools(agent, options("1")), "refund", { amount: 30 });
    const theirs = await approvalTools(agent, options("2"));
    assert.match((await call(theirs, "request_status", { request_id })).note, /no such request/);
    assert.match(
      (await call(theirs, "revise_request", { request_id, revision: 1, content: { amount: 99 } })).note,
      /no such request/,
    );
    assert.equal((await agent.get(request_id)).revision, 1);
  }
});

test("an erased request still reads, for the code and for a model", async () => {
  const { agent } = await addAgent();
  const request = await agent.propose({ action: "refund", content: { amount: 5 } });
  assert.deepEqual([request.erased_at, request.warning], [null, null]);
  await agent.withdraw((await reviewer.decide(request, "approve", { content: { amount: 4 }, comment: "Less" })).id);
  await gate.command("erase", "--request", request.id, "--yes");
  const erased = await agent.get(request.id);
  assert.deepEqual([erased.outcome, erased.content, erased.decisions[0]?.comment], ["withdrawn", {}, null]);
  assert.ok(erased.erased_at);
  const result = await call(await approvalTools(agent), "request_status", { request_id: request.id });
  assert.deepEqual([result.status, result.erased, "content" in result], ["withdrawn", true, false]);
});

test("an erased request is still told only to its own conversation", async () => {
  const { agent } = await addAgent();
  const { id } = await agent.propose({ action: "refund", content: { amount: 5 }, continuation: { thread: "ours" } });
  await agent.withdraw(id);
  await gate.command("erase", "--request", id, "--yes");
  const ask = async (options: Parameters<typeof approvalTools>[1]) =>
    (await call(await approvalTools(agent, options), "request_status", { request_id: id })).erased;
  assert.equal(await ask({ continuation: { thread: "ours" } }), true);
  assert.equal(await ask({ continuation: { thread: "theirs" } }), undefined);
  assert.equal(await ask({}), undefined);
});
