import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { Webhook } from "standardwebhooks";
import {
  BadWebhookError,
  ExactNumber,
  InvalidError,
  LeaseLostError,
  UnauthenticatedError,
  verifyWebhook,
  Visto,
  work,
} from "visto";
import { until } from "visto-harness";

import { background, openGate, serve, untilStatus } from "./support.ts";

const { gate, reviewer, addAgent } = await openGate();

async function reject(agent: Visto, thread: string, url?: string) {
  const request = await agent.propose({
    action: "refund",
    content: { amount: new ExactNumber("10.10") },
    continuation: { thread, url },
  });
  return (await reviewer.decide(request, "reject")).id;
}

test("a failing thread and a stuck one hold up no other, and stopping waits for the handler", async (t) => {
  const { agent } = await addAgent();
  const [stuck, failing, fine] = [
    await reject(agent, "stuck"),
    await reject(agent, "failing"),
    await reject(agent, "fine"),
  ];
  const release = Promise.withResolvers<void>();
  const errors: unknown[] = [];
  const stop = background(t, (signal) =>
    work(
      agent,
      async ({ thread }) => {
        if (thread === "failing") throw new Error("broken");
        if (thread === "stuck") await release.promise;
        return { result: "continued", messages: [`Hello ${thread}`] };
      },
      { signal, onError: (_error, continuation) => errors.push(continuation?.request.id) },
    ),
  );
  await untilStatus(agent, fine, "continued");
  await until("a second attempt", () => errors.length >= 2);
  assert.deepEqual(new Set(errors), new Set([failing]));

  const stopping = stop();
  assert.equal((await agent.get(stuck)).continuation?.status, "queued");
  release.resolve();
  await stopping;
  assert.deepEqual((await agent.events(stuck)).at(-1)?.messages, ["Hello stuck"]);
});

test("a lease is renewed for as long as the handler runs", async (t) => {
  const { agent } = await addAgent();
  const id = await reject(agent, "slow");
  const stolen: unknown[] = [];
  background(t, (signal) =>
    work(agent, async () => void stolen.push(await agent.claimContinuations({ wait: 7 })), {
      signal,
      lease: 5,
      concurrency: 1,
    }),
  );
  await untilStatus(agent, id, "continued");
  assert.deepEqual(stolen, [[]]);
});

test("a handler hears that its lease is lost, and the worker outlasts the outage", async (t) => {
  const { agent, key } = await addAgent();
  const id = await reject(agent, "outage");
  let reason: unknown;
  const impatient = new Visto({ url: gate.url, token: key, retries: 0 });
  background(t, (signal) =>
    work(
      impatient,
      async ({ attempt }, lease) => {
        if (attempt > 1) return { result: "no_branch" };
        await Promise.all([once(lease.signal, "abort"), gate.kill()]);
        reason = lease.signal.reason;
        return { result: "retry" };
      },
      { signal, lease: 2, onError: () => {} },
    ),
  );
  assert.ok((await until("the loss", () => reason)) instanceof LeaseLostError);
  await gate.start();
  await untilStatus(agent, id, "no_branch");
});

test("a worker with a bad key or bad options stops with the cause", async () => {
  const stranger = new Visto({ url: gate.url, token: "wrong" });
  await assert.rejects(
    work(stranger, () => {}),
    UnauthenticatedError,
  );
  await assert.rejects(
    work(stranger, () => {}, { concurrency: 0 }),
    /`concurrency`/,
  );
});

test("the gate's push verifies with standardwebhooks and with verifyWebhook, and an altered one does not", async (t) => {
  const pushes: { body: Buffer; headers: Record<string, string> }[] = [];
  const url = await serve(t, (request, body, response) => {
    pushes.push({ body, headers: request.headers as Record<string, string> });
    response.setHeader("content-type", "application/json").end('{"messages":["Sorry"]}');
  });
  const { agent, secret } = await addAgent("--callback", `${url}/hook`);
  await assert.rejects(reject(agent, "pushed", `${url}/hooked`), InvalidError);
  const id = await reject(agent, "pushed", `${url}/hook`);
  await untilStatus(agent, id, "continued");
  assert.deepEqual((await agent.events(id)).at(-1)?.messages, ["Sorry"]);

  const { body, headers } = pushes[0]!;
  assert.equal((new Webhook(secret).verify(body, headers) as { type: string }).type, "continuation");
  const continuation = verifyWebhook(body, headers, secret);
  assert.deepEqual([continuation.id, continuation.outcome], [headers["webhook-id"], "rejected"]);
  assert.deepEqual(continuation.request.content, { amount: new ExactNumber("10.10") });
  assert.deepEqual(verifyWebhook(String(body), new Headers(headers), secret), continuation);

  const then = new Date(Date.now() - 3_600_000);
  const old = {
    ...headers,
    "webhook-timestamp": String(Math.floor(then.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(continuation.id, then, body),
  };
  const other = await addAgent();
  assert.throws(() => verifyWebhook(String(body).replaceAll("rejected", "approved"), headers, secret), BadWebhookError);
  assert.throws(() => verifyWebhook(body, headers, other.secret), BadWebhookError);
  assert.throws(() => verifyWebhook(body, old, secret), BadWebhookError);
  assert.throws(() => verifyWebhook(body, {}, secret), BadWebhookError);
  assert.throws(() => verifyWebhook(JSON.parse(String(body)), headers, secret), /not parsed/);
});
