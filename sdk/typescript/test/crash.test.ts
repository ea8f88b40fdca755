/** Kills a real resumer at each step, and lets another take over. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test, type TestContext } from "node:test";

import { MemorySaver } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import type { Branches, Verdict } from "visto";
import { Resumer } from "visto/langgraph";
import { fileLock } from "visto/locks";
import { Child, scratch, until } from "visto-harness";

import { buildGraph, user } from "./fixtures/graph.ts";
import { background, openGate, untilPending, untilStatus } from "./support.ts";

const { reviewer, addAgent } = await openGate();

async function crash(
  t: TestContext,
  point: string,
  { verdict = "approve" as Verdict, timeout = 300, branches = undefined as Branches | undefined } = {},
) {
  const { agent, env } = await addAgent();
  const data = scratch();
  const [nodes, said]: [string[], string[]] = [[], []];
  const graph = buildGraph(
    agent,
    SqliteSaver.fromConnString(join(data, "threads.db")),
    (node) => nodes.push(node),
    branches,
  );
  const options = { lock: fileLock(data), say: (_thread: string, _text: string, id: string) => said.push(id) };
  const resumer = new Resumer(agent, graph, options);
  await resumer.turn("t", user("refund 25"));
  const { id } = await reviewer.decide(await untilPending(agent), verdict);

  const child = new Child(
    process.execPath,
    [join(import.meta.dirname, "fixtures/dying-resumer.ts"), data, point, String(timeout)],
    { env },
  );
  t.after(() => child.kill());
  assert.equal(await child.exited, null, child.output);
  nodes.push(...(child.output.match(/(?<=^node ).*/gm) ?? []));
  said.push(...(child.output.match(/(?<=^said ).*/gm) ?? []));
  return {
    agent,
    id,
    nodes,
    said,
    options,
    resumer,
    recover: () => background(t, (signal) => resumer.run({ signal })),
    visited: async () => (await graph.getState({ configurable: { thread_id: "t" } })).values.visited,
    inDoubt: () =>
      until("the doubt", async () =>
        (await reviewer.list({ state: "unknown" })).items.find((request) => request.id === id),
      ),
  };
}

describe("a resumer that is killed", { concurrency: 4 }, () => {
  for (const point of [
    "before claim",
    "after claim",
    "before result",
    "after result",
    "say pay",
    "say receipt",
    "before complete",
  ]) {
    test(`at "${point}" leaves the approved branch run once`, async (t) => {
      const { agent, id, nodes, said, recover, resumer, visited } = await crash(t, point);
      await resumer.turn("t", user("hello"));
      recover();
      assert.equal((await untilStatus(agent, id, "continued")).state, "sent");
      assert.deepEqual(
        nodes.filter((node) => node !== "chat"),
        ["pay", "receipt"],
      );
      assert.deepEqual((await visited()).toSorted(), ["chat", "default", "pay", "receipt"]);
      assert.deepEqual([new Set(said).size, said.length], [2, point.startsWith("say") ? 3 : 2]);
      assert.deepEqual((await agent.events(id)).at(-1)?.messages, ["pay", "receipt"]);
    });
  }

  test("during the approved branch leaves a doubt, and only a person's retry runs it again", async (t) => {
    const { agent, id, nodes, said, recover, resumer, inDoubt, visited } = await crash(t, "node receipt");
    await resumer.turn("t", null);
    recover();
    const request = await inDoubt();
    assert.deepEqual([nodes, said, await visited()], [["pay", "receipt"], [], ["default"]]);
    await reviewer.resolve(request, "retry");
    assert.equal((await untilStatus(agent, id, "continued")).state, "sent");
    assert.deepEqual(await visited(), ["default", "pay", "receipt"]);
  });

  test("during the approved branch runs nothing more when a person says it was done", async (t) => {
    const { agent, id, nodes, recover, inDoubt } = await crash(t, "node pay");
    recover();
    await reviewer.resolve(await inDoubt(), "sent");
    await untilStatus(agent, id, "continued");
    assert.deepEqual(nodes, ["pay"]);
  });

  test("and loses its checkpoints does not get the claim again", async (t) => {
    const { agent, nodes, options } = await crash(t, "node pay");
    const amnesiac = new Resumer(
      agent,
      buildGraph(agent, new MemorySaver(), (node) => nodes.push(node)),
      options,
    );
    const [continuation] = await agent.claimContinuations({ wait: 60 });
    assert.deepEqual([await amnesiac.handle(continuation!), nodes], [{ result: "retry" }, ["pay"]]);
  });

  for (const way of ["an unknown branch", "a person's retry"]) {
    test(`with its result unreported past the claim's lease settles it on ${way}`, async (t) => {
      const branches = way === "an unknown branch" ? { approved: "pay", unknown: "decline" } : undefined;
      const { agent, id, nodes, said, recover, inDoubt } = await crash(t, "before result", { timeout: 6, branches });
      const request = await inDoubt();
      if (!branches) await reviewer.resolve(request, "retry");
      recover();
      await until("the report", async () => (await agent.get(id)).state === "sent");
      await untilStatus(agent, id, "continued");
      assert.deepEqual([nodes, said.length], [["pay", "receipt"], 2]);
    });
  }

  for (const [point, runs] of [
    ["node decline", 2],
    ["before complete", 1],
  ] as const) {
    test(`at "${point}" of a rejection changes the thread once`, async (t) => {
      const { agent, id, nodes, said, recover, visited } = await crash(t, point, { verdict: "reject" });
      recover();
      await untilStatus(agent, id, "continued");
      assert.deepEqual([nodes.length, said.length, await visited()], [runs, 1, ["default", "decline"]]);
    });
  }
});
