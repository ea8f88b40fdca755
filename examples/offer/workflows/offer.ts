import { generateText, Output } from "ai";
import type { Outcome } from "visto";
import { requestApproval, reviseApproval } from "visto/workflow";
import { z } from "zod";

import { writer } from "../src/model.ts";

/** Drafts an offer, and rewrites it for as long as the reviewer asks for changes. The gate mails the approved one. */
export async function sendOffer(order: string, recipient: string): Promise<{ outcome: Outcome; revision: number }> {
  "use workflow";
  let answer = await requestApproval({
    action: "send_offer",
    scope: "sales",
    content: { order, recipient, ...(await draft(order, null)) },
  });
  while (answer.outcome === "changes_requested") {
    answer = await reviseApproval(answer, { ...answer.content, ...(await draft(order, answer.comment)) });
  }
  return { outcome: answer.outcome, revision: answer.revision };
}

async function draft(order: string, comment: string | null): Promise<{ text: string; price: string }> {
  "use step";
  const { output } = await generateText({
    model: writer,
    prompt: `Write a discount offer for order ${order}.${comment ? ` The reviewer said: ${comment}` : ""}`,
    output: Output.object({ schema: z.object({ text: z.string(), price: z.string() }) }),
  });
  return output;
}
