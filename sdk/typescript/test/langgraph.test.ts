import assert from "node:assert/strict";
import { after, test, type TestContext } from "node:test";

import { AIMessage } from "@langchain/core/messages";
import {
  type BaseCheckpointSaver,
  Command,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  MessagesDeltaValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { type Branches, ExactNumber, NothingDone } from "visto";
import { processLock, requireApproval, Resumer } from "visto/langgraph";
import { startPostgres, until } from "visto-harness";
import { z } from "zod";

import { buildGraph, type State, user } from "./fixtures/graph.ts";
import { background, openGate, untilPending, untilStatus } from "./support.ts";

const { reviewer, addAgent } = await openGate();
const postgres = await startPostgres();
const postgresSaver = PostgresSaver.fromConnString(postgres.url);
await postgresSaver.setup();
// The pool ends before its sockets do. On SIGTERM, unlike SIGINT, the server waits for them.
after(() => postgresSaver.end().then(() => postgres.child.kill("SIGTERM")));

interface Options {
  saver?: BaseCheckpointSaver;
  visit?: (node: string, state: State) => unknown;
  branches?: Branches;
  timeout?: number;
}

async function bot(t: TestContext, { saver = new MemorySaver(), visit, branches, timeout }: Options = {}) {
  const { agent } = await addAgent();
  const thread = crypto.randomUUID();
  const [nodes, said, errors]: [string[], string[], unknown[]] = [[], [], []];
  const graph = buildGraph(agent, saver, (node, state) => (nodes.push(node), visit?.(node, state)), branches);
  const resumer = new Resumer(agent, graph, { lock: processLock(), say: (_thread, text) => said.push(text), timeout });
  return {
    agent,
    nodes,
    said,
    errors,
    resumer,
    thread,
    run: () => background(t, (signal) => resumer.run({ signal, onError: (error) => errors.push(error) })),
    state: () => graph.getState({ configurable: { thread_id: thread } }),
    ask: (amount = 25) => resumer.turn(thread, user(`refund ${amount}`)).then(() => untilPending(agent)),
  };
}

test("a branch is marked, claimed and given the edited content, and the next turn is not", async (t) => {
  const seen: unknown[] = [];
  const { agent, ask, run, resumer, thread, said } = await bot(t, {
    visit: (node, { entry, enter_at, approval }) =>
      seen.push([node, entry, enter_at, approval?.state, approval?.content]),
  });
  run();
  const content = { amount: new ExactNumber("10.10") };
  const { id } = await reviewer.decide(await ask(), "approve", { content });
  await untilStatus(agent, id, "continued");
  const { messages } = await resumer.turn(thread, user("hello"));
  assert.deepEqual(seen, [
    ["pay", "approval", "pay", "sending", content],
    ["receipt", "approval", "pay", "sending", content],
    ["chat", undefined, undefined, undefined, undefined],
  ]);
  assert.deepEqual(said, ["pay", "receipt"]);
  assert.deepEqual(
    messages.map(({ text }) => text),
    ["refund 25", "asked", "pay", "receipt", "hello", "chat"],
  );
});

for (const [name, saver] of Object.entries({
  memory: new MemorySaver(),
  SQLite: SqliteSaver.fromConnString(":memory:"),
  PostgreSQL: postgresSaver,
})) {
  test(`an unrelated interrupt outlives two branches, with its id and its earlier answer, in ${name}`, async (t) => {
    const { agent, ask, run, resumer, thread, nodes, state } = await bot(t, { saver });
    const [first, second] = [await ask(25), await ask(26)];
    await resumer.turn(thread, user("survey"));
    await resumer.turn(thread, new Command({ resume: "Name" }));
    const interrupts = async () => (await state()).tasks.flatMap((task) => task.interrupts);
    const before = await interrupts();
    assert.equal(before[0]?.value, "Age?");

    run();
    await untilStatus(agent, (await reviewer.decide(second, "approve")).id, "continued");
    await untilStatus(agent, (await reviewer.decide(first, "reject")).id, "continued");
    assert.deepEqual(await interrupts(), before);
    const { messages, visited } = await resumer.turn(thread, new Command({ resume: { [before[0].id!]: "40" } }));
    assert.deepEqual(
      messages.slice(4).map(({ text }) => text),
      ["survey", "pay", "receipt", "decline", "Name 40"],
    );
    assert.deepEqual(nodes, ["greet", "pay", "receipt", "decline"]);
    assert.deepEqual(visited, ["default", "pay", "receipt", "decline"]);
  });

  test(`a branch's changes stay, in an idle thread and when a message discards an interrupt, in ${name}`, async (t) => {
    const { agent, ask, run, resumer, thread } = await bot(t, { saver });
    run();
    await untilStatus(agent, (await reviewer.decide(await ask(24), "reject")).id, "continued");
    const request = await ask();
    await resumer.turn(thread, user("survey"));
    await untilStatus(agent, (await reviewer.decide(request, "approve")).id, "continued");
    assert.deepEqual((await resumer.turn(thread, user("hello"))).visited, [
      "default",
      "decline",
      "pay",
      "receipt",
      "chat",
    ]);
  });
}

test("a branch waits for the turn that is running, and claims nothing meanwhile", async (t) => {
  const release = Promise.withResolvers<void>();
  const { agent, ask, resumer, thread, nodes } = await bot(t, { visit: (node) => node === "chat" && release.promise });
  const { id } = await reviewer.decide(await ask(), "approve");
  const [continuation] = await agent.claimContinuations({ wait: 60 });
  const turn = resumer.turn(thread, user("hello"));
  await until("the turn", () => nodes.length);
  const handled = resumer.handle(continuation!);
  assert.equal((await agent.claimContinuations({ wait: 1 }).then(() => agent.get(id))).state, "approved");
  release.resolve();
  await Promise.all([turn, handled]);
  assert.deepEqual(await resumer.handle(continuation!), await handled);
  assert.deepEqual(nodes, ["chat", "pay", "receipt"]);
});

test("a node that the graph has dropped is no_branch, and nothing is claimed", async (t) => {
  const { agent, ask, run, nodes } = await bot(t, { branches: { approved: "pay_the_old_way" } });
  run();
  const { state, delivery } = await untilStatus(agent, (await reviewer.decide(await ask(), "approve")).id, "no_branch");
  assert.deepEqual([state, delivery.attempts, nodes], ["approved", 0, []]);
});

test("an approval that is withdrawn while it waits does not enter its branch", async (t) => {
  const { agent, ask, resumer, nodes } = await bot(t);
  const { id } = await reviewer.decide(await ask(), "approve");
  const [continuation] = await agent.claimContinuations({ wait: 60 });
  await agent.withdraw(id);
  assert.deepEqual([await resumer.handle(continuation!), nodes], [{ result: "retry" }, []]);
});

test("NothingDone in the approved branch is failed, and leads to the rejected branch alone", async (t) => {
  const { agent, ask, run, nodes, said } = await bot(t, {
    visit: (node) => node === "pay" && Promise.reject(new NothingDone("No such order")),
  });
  run();
  const { state } = await untilStatus(agent, (await reviewer.decide(await ask(), "approve")).id, "continued");
  assert.deepEqual([state, nodes, said], ["failed", ["pay", "decline"], ["decline"]]);
});

for (const [what, fail, message] of [
  ["an error", () => Promise.reject(new Error("broken")), /broken/],
  ["an interrupt", () => interrupt("Sure?"), /cannot interrupt/],
  ["a time-out", () => new Promise(() => {}), /abort|timeout/i],
] as const) {
  test(`${what} in the approved branch is unknown, and leaves no task behind`, async (t) => {
    const timeout = what === "a time-out" ? 3 : undefined;
    const { agent, ask, run, nodes, errors, state } = await bot(t, {
      visit: (node) => node === "pay" && fail(),
      branches: { approved: "pay", unknown: "decline" },
      timeout,
    });
    run();
    const request = await untilStatus(agent, (await reviewer.decide(await ask(), "approve")).id, "continued");
    assert.deepEqual([request.state, nodes, (await state()).tasks], ["unknown", ["pay", "decline"], []]);
    assert.match(String(errors[0]), message);
  });
}

test("with a StateSchema and a delta channel, a keyed request is revised, and one that the gate sends is not claimed", async (t) => {
  const { agent } = await addAgent();
  const any = z.any().optional();
  const Schema = new StateSchema({
    messages: MessagesDeltaValue,
    entry: any,
    enter_at: any,
    approval: any,
    visto_resumed: any,
  });
  const ask = requireApproval<typeof Schema.State>(agent, {
    action: "quote",
    content: ({ messages }) => ({ text: messages.at(-1)?.text }),
    key: "quote-{thread}",
    scope: "shop/{thread}",
    branches: { approved: "news", changes_requested: "news" },
    tell: "asked",
  });
  const graph = new StateGraph(Schema)
    .addNode("ask", ask, { ends: ["news"] })
    .addNode("news", ({ approval }, config) => ({
      messages: [new AIMessage(`${approval.state} ${config.configurable?.tenant}`)],
    }))
    .addEdge(START, "ask")
    .compile({ checkpointer: new MemorySaver() });
  const resumer = new Resumer(agent, graph, {
    lock: processLock(),
    say: () => {},
    config: ({ thread }) => ({ configurable: { tenant: thread } }),
  });
  background(t, (signal) => resumer.run({ signal }));

  for (const [text, verdict] of [
    ["one", "request_changes"],
    ["two", "approve"],
  ] as const) {
    await resumer.turn("$&", user(text));
    await untilStatus(
      agent,
      (await reviewer.decide(await untilPending(agent), verdict, { comment: "Hm" })).id,
      "continued",
    );
  }
  const { messages } = await resumer.turn("$&", user("three"));
  assert.deepEqual(
    messages.map(({ text }) => text),
    ["one", "asked", "changes_requested $&", "two", "asked", "sent $&", "three"],
  );
  assert.deepEqual(
    (await agent.list()).items.map(({ key, scope, revision }) => [key, scope, revision]),
    [["quote-$&", "shop/$&", 2]],
  );
});

test("a graph that cannot be resumed is refused at once", async () => {
  const { agent } = await addAgent();
  const options = { lock: processLock(), say: () => {} };
  const builder = new StateGraph(MessagesAnnotation)
    .addNode("ask", requireApproval(agent, { action: "refund", content: {}, branches: { approved: "ask" } }))
    .addEdge(START, "ask");
  assert.throws(() => new Resumer(agent, builder.compile(), options), /checkpointer/);
  assert.throws(
    () => new Resumer(agent, builder.compile({ checkpointer: new MemorySaver() }), options),
    /ApprovalAnnotation/,
  );
  await assert.rejects(builder.compile().invoke(user("hello")), /thread_id/);
});
