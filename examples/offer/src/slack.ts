/** The chat as a Slack bot, with the Chat SDK. It shares its Slack app with the gate, and owns the app's URLs. */

import { createSlackAdapter } from "@chat-adapter/slack";
import { createMemoryState } from "@chat-adapter/state-memory";
import type { ModelMessage } from "ai";
import { Chat, type Message, type Thread } from "chat";
import { forwardSlack } from "visto/slack";

import { chat } from "./chat.ts";

interface Conversation {
  messages: ModelMessage[];
}

// The adapter reads SLACK_BOT_TOKEN and SLACK_SIGNING_SECRET.
const adapters = { slack: createSlackAdapter() };
export const bot = new Chat<typeof adapters, Conversation>({
  userName: "sales",
  adapters,
  state: createMemoryState(),
  logger: "warn",
});

async function answer(thread: Thread<Conversation>, message: Message): Promise<void> {
  const earlier = (await thread.state)?.messages ?? [];
  // The thread's id names it for the gate too, so the card lands in this conversation.
  const { text, messages } = await chat(thread.id, [...earlier, { role: "user", content: message.text }], thread.id);
  await thread.setState({ messages });
  await thread.post(text);
}

bot.onNewMention(async (thread, message) => {
  await thread.subscribe();
  await answer(thread, message);
});
bot.onSubscribedMessage(answer);

/** The route for both of the app's URLs: events and interactivity. */
export async function POST(request: Request): Promise<Response> {
  return (await forwardSlack(request)) ?? bot.webhooks.slack(request);
}
