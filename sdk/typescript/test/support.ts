import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { after, type TestContext } from "node:test";

import { MockLanguageModelV4 } from "ai/test";
import { Visto } from "visto";
import { Gate, until } from "visto-harness";

/** A gate for one test file. Each test adds an agent of its own, so that their continuations stay apart. */
export async function openGate() {
  const gate = await Gate.launch({ config: join(import.meta.dirname, "visto.toml") });
  after(() => gate.kill());
  const reviewerToken = await gate.addPerson("reviewer@example.com", "review");
  const reviewer = new Visto({ url: gate.url, token: reviewerToken });
  let agents = 0;

  async function addAgent(...flags: string[]) {
    const name = `agent-${++agents}`;
    const { key, webhook_secret } = await gate.addAgent(name, ...flags);
    const env = { VISTO_URL: gate.url, VISTO_TOKEN: key, VISTO_WEBHOOK_SECRET: webhook_secret };
    return { name, agent: new Visto({ url: gate.url, token: key }), key, secret: webhook_secret, env };
  }
  return { gate, reviewer, reviewerToken, addAgent };
}

export function untilStatus(visto: Visto, id: string, status: string) {
  return until(`the continuation of ${id} to be ${status}`, async () => {
    const request = await visto.get(id);
    return request.continuation?.status === status && request;
  });
}

export function untilPending(visto: Visto) {
  return until("a pending request", async () => (await visto.list({ state: "pending" })).items[0]);
}

/** A loopback server for the length of one test. Gives its URL. */
export async function serve(
  t: TestContext,
  handle: (request: IncomingMessage, body: Buffer, response: ServerResponse) => unknown,
) {
  const server = createServer(
    (request, response) => void buffer(request).then((body) => handle(request, body, response)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Runs a worker until the test ends, or until the function that it gives is called. */
export function background(t: TestContext, run: (signal: AbortSignal) => Promise<void>) {
  const controller = new AbortController();
  const running = run(controller.signal);
  const stop = () => (controller.abort(), running);
  t.after(stop);
  return stop;
}

export function readPage(page: string) {
  return readFileSync(join(import.meta.dirname, "../../../docs", page), "utf8");
}

/** Writes a guide's titled snippets into `directory`, and gives the number of lines in all. */
export function writeSnippets(guide: string, directory: string) {
  let lines = 0;
  for (const [, title, code] of readPage(guide).matchAll(/^```ts(?: title="(.+)")?\n([^]*?)^```/gm)) {
    if (!title || !code) throw new Error(`A snippet in ${guide} has no title, so no test can run it.`);
    mkdirSync(dirname(join(directory, title)), { recursive: true });
    writeFileSync(join(directory, title), code);
    lines += code.trimEnd().split("\n").length;
  }
  return lines;
}

/** A model that makes one tool call, and then says what the tool gave. */
export function callingModel(toolName: string, input: string) {
  const usage = {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  };
  return new MockLanguageModelV4({
    doGenerate: async ({ prompt }) => {
      const last = prompt.at(-1);
      const result = last?.role === "tool" ? last.content.find((part) => part.type === "tool-result") : undefined;
      return {
        content: [
          result
            ? { type: "text", text: JSON.stringify(result.output) }
            : { type: "tool-call", toolCallId: "1", toolName, input },
        ],
        finishReason: { unified: result ? "stop" : "tool-calls", raw: undefined },
        usage,
        warnings: [],
      };
    },
  });
}
