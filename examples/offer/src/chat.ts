/** The same job as a conversation: the model proposes through tools, and no turn waits for the reviewer. */

import { generateText, isStepCount, type ModelMessage } from "ai";
import { Visto } from "visto";
import { approvalTools } from "visto/ai";

import { assistant } from "./model.ts";

/** Gives the conversation with the assistant's turn added. A card goes into `card_thread`, if that is given. */
export async function chat(
  thread: string,
  messages: ModelMessage[],
  card_thread?: string,
): Promise<{ text: string; messages: ModelMessage[] }> {
  const tools = await approvalTools(new Visto(), {
    actions: ["send_offer"],
    scope: `sales/chat/${thread}`,
    card_thread,
  });
  const { text, responseMessages } = await generateText({
    model: assistant,
    tools,
    messages,
    stopWhen: isStepCount(5),
  });
  return { text, messages: [...messages, ...responseMessages] };
}
