/** Has a Chat SDK bot hold the chat, on whichever service it is. */

import type { ModelMessage } from "ai";
import type { Adapter, Chat, Message, Thread } from "chat";

import { chat } from "./chat.ts";

export interface Conversation {
  messages: ModelMessage[];
}

async function answer(thread: Thread<Conversation>, message: Message): Promise<void> {
  const earlier = (await thread.state)?.messages ?? [];
  // The thread's id names it for the gate too, so the card lands in this conversation if the operator allows that.
  const { text, messages } = await chat(thread.id, [...earlier, { role: "user", content: message.text }], thread.id);
  await thread.setState({ messages });
  await thread.post(text);
}

export function converse<Adapters extends Record<string, Adapter>>(bot: Chat<Adapters, Conversation>): void {
  bot.onNewMention(async (thread, message) => {
    await thread.subscribe();
    await answer(thread, message);
  });
  bot.onSubscribedMessage(answer);
}
