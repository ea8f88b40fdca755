/** `node bot.ts chat resume` does both jobs in one process. With one word, it does that job alone. */

import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

import { HumanMessage } from "@langchain/core/messages";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { Visto } from "visto";
import { Resumer } from "visto/langgraph";
import { fileLock } from "visto/locks";

import { buildGraph } from "./graph.ts";
import { Records } from "./records.ts";

const jobs = process.argv.slice(2);
const data = process.env.CLINIC_DATA;
if (!data || jobs.length === 0)
  throw new Error("Set CLINIC_DATA, VISTO_URL, VISTO_TOKEN and PORT, and run: node bot.ts chat resume");

const visto = new Visto();
const records = new Records(data);
const checkpointer = SqliteSaver.fromConnString(join(data, "threads.db"));
const resumer = new Resumer(visto, buildGraph(visto, records, checkpointer), {
  lock: fileLock(join(data, "locks")),
  say: (thread, text, id) => records.say(thread, text, id),
});
const stop = new AbortController();
process.once("SIGTERM", () => stop.abort());

async function answer(request: IncomingMessage): Promise<string> {
  const { thread, text, deadline } = (await json(request)) as { thread?: unknown; text?: unknown; deadline?: number };
  if (typeof thread !== "string" || typeof text !== "string")
    throw new TypeError("Post JSON with `thread` and `text`.");
  const { messages } = await resumer.turn(thread, { messages: [new HumanMessage(text)], deadline });
  return messages.at(-1)?.text ?? "";
}

// Creates the tables now, so that two processes do not race to do it later.
await checkpointer.getTuple({ configurable: { thread_id: "" } });
if (jobs.includes("chat")) {
  const server = createServer((request, response) => {
    response.setHeader("content-type", "text/plain; charset=utf-8");
    answer(request).then(
      (text) => response.end(text),
      (error: unknown) => response.writeHead(500).end(String(error)),
    );
  });
  await once(server.listen({ host: "127.0.0.1", port: Number(process.env.PORT), signal: stop.signal }), "listening");
}
console.log("ready");
// A short lease, so that the example gets over a kill within seconds.
if (jobs.includes("resume")) await resumer.run({ signal: stop.signal, lease: 5 });
