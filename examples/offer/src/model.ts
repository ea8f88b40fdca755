/** Scripted models, so that the example needs no account. Any AI SDK model can take their place. */

import { MockLanguageModelV4 } from "ai/test";

type Prompt = Parameters<MockLanguageModelV4["doGenerate"]>[0]["prompt"];
type Reply = string | { tool: string; input: object };

function scripted(script: (prompt: Prompt) => Reply): MockLanguageModelV4 {
  const usage = {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  };
  return new MockLanguageModelV4({
    doGenerate: async ({ prompt }) => {
      const reply = script(prompt);
      if (typeof reply === "string") {
        return {
          content: [{ type: "text", text: reply }],
          finishReason: { unified: "stop", raw: undefined },
          usage,
          warnings: [],
        };
      }
      const call = {
        type: "tool-call",
        toolCallId: crypto.randomUUID(),
        toolName: reply.tool,
        input: JSON.stringify(reply.input),
      } as const;
      return { content: [call], finishReason: { unified: "tool-calls", raw: undefined }, usage, warnings: [] };
    },
  });
}

/** Offers 20% off, unless the text names another discount. */
function offer(text: string): { text: string; price: string } {
  const percent = Number(/at most (\d+)%/i.exec(text)?.[1] ?? 20);
  return { text: `We can offer you ${percent}% off.`, price: (99 * (1 - percent / 100)).toFixed(2) };
}

/** Writes an offer as JSON. */
export const writer = scripted((prompt) => JSON.stringify(offer(JSON.stringify(prompt))));

/** Works the approval tools for a salesperson. */
export const assistant = scripted((prompt) => {
  const said = prompt.flatMap(({ role, content }) => (role === "user" ? [JSON.stringify(content)] : [])).join(" ");
  const results = prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
  const last = results.findLast((part) => part.type === "tool-result")?.output;
  const result =
    last?.type === "json"
      ? (last.value as { status: string; request_id: string; revision: number; missing?: string[]; comment?: string })
      : undefined;
  const content = {
    order: /order (\d+)/.exec(said)?.[1],
    recipient: /[\w.]+@[\w.]*\w/.exec(said)?.[0],
    ...offer(result?.comment ?? ""),
  };

  if (!result) return { tool: "send_offer", input: content };
  const { request_id, revision, status } = result;
  const revise = { tool: "revise_request", input: { request_id, revision, content } };
  if (prompt.at(-1)?.role === "user")
    return status === "draft" ? revise : { tool: "request_status", input: { request_id } };
  if (status === "changes_requested") return revise;
  return status === "draft"
    ? `I still need: ${result.missing?.join(", ")}.`
    : `Revision ${revision} of the offer is ${status}.`;
});
