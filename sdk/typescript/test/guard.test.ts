import assert from "node:assert/strict";
import { test } from "node:test";

import { ExactNumber, NothingDone, UnreportedError, Visto, WrongStateError } from "visto";
import { until } from "visto-harness";

import { openGate } from "./support.ts";

const { gate, reviewer, addAgent } = await openGate();
const { agent, key } = await addAgent();
const propose = () => agent.propose({ action: "refund", key: crypto.randomUUID(), content: { amount: 30 } });
const approved = async () => reviewer.decide(await propose(), "approve");
const never = () => assert.fail("The code ran.");

test("nothing runs without an approval", async () => {
  const request = await propose();
  await assert.rejects(agent.guard(request, never), WrongStateError);
  await assert.rejects(agent.guard(await reviewer.decide(request, "reject"), never), WrongStateError);
});

test("of twenty callers one acts, on the content as edited", async () => {
  const content = { amount: new ExactNumber("10.10") };
  const request = await reviewer.decide(await propose(), "approve", { content });
  const runs: unknown[] = [];
  const results = await Promise.allSettled(
    Array.from({ length: 20 }, () => agent.guard(request, (...given) => ({ runs: runs.push(given) }))),
  );
  assert.deepEqual(runs, [[content, request.delivery.idempotency_key]]);
  assert.equal(
    results.filter((result) => result.status === "rejected" && result.reason instanceof WrongStateError).length,
    19,
  );
  const { state, delivery } = await agent.get(request.id);
  assert.deepEqual([state, delivery.response], ["sent", '{"runs":1}']);
});

test("an error is unknown and its message stays private, until a person allows another try", async () => {
  const request = await approved();
  await assert.rejects(
    agent.guard(request, () => Promise.reject(new RangeError("password"))),
    RangeError,
  );
  const doubtful = await reviewer.get(request.id);
  assert.deepEqual([doubtful.state, doubtful.delivery.response], ["unknown", "RangeError"]);
  await assert.rejects(agent.guard(request, never), WrongStateError);
  assert.equal(await agent.guard(await reviewer.resolve(doubtful, "retry"), () => "done"), "done");
});

test("NothingDone is failed", async () => {
  const request = await approved();
  await assert.rejects(
    agent.guard(request, () => Promise.reject(new NothingDone("No such order"))),
    NothingDone,
  );
  const { state, delivery } = await agent.get(request.id);
  assert.deepEqual([state, delivery.response], ["failed", "No such order"]);
});

test("a value that is huge or has no JSON form is still a success", async () => {
  const circle: Record<string, unknown> = {};
  circle.self = circle;
  for (const value of [circle, `x${"😀".repeat(1 << 20)}`, () => {}]) {
    const request = await approved();
    assert.equal(await agent.guard(request, () => value), value);
    assert.equal((await agent.get(request.id)).state, "sent");
  }
});

test("a success after the lease settles the doubt", async () => {
  const request = await approved();
  await agent.guard(request, () => until("the lapse", async () => (await agent.get(request.id)).state === "unknown"), {
    lease: 2,
  });
  assert.equal((await agent.get(request.id)).state, "sent");
});

test("the result outlasts a restart of the gate, and can be reported by hand after a longer outage", async () => {
  const impatient = new Visto({ url: gate.url, token: key, retries: 0 });
  const [first, second] = [await approved(), await approved()];
  let restart;
  await impatient.guard(first, async () => {
    await gate.kill();
    restart = gate.start();
  });
  await restart;
  assert.equal((await agent.get(first.id)).state, "sent");

  const error: unknown = await impatient
    .guard(second, () => gate.kill().then(() => "done"), { lease: 2 })
    .catch((thrown) => thrown);
  assert.ok(error instanceof UnreportedError);
  assert.equal(error.value, "done");
  await gate.start();
  assert.equal((await agent.report(second.id, error.claim_id, "sent")).state, "sent");
});
