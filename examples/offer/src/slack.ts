/** The chat as a Slack bot, with the Chat SDK. It shares its Slack app with the gate, and owns the app's URLs. */

import { createSlackAdapter } from "@chat-adapter/slack";
import { createMemoryState } from "@chat-adapter/state-memory";
import { Chat } from "chat";
import { forwardSlack } from "visto/slack";

import { type Conversation, converse } from "./conversation.ts";

// The adapter reads SLACK_BOT_TOKEN and SLACK_SIGNING_SECRET.
const adapters = { slack: createSlackAdapter() };
export const bot = new Chat<typeof adapters, Conversation>({
  userName: "sales",
  adapters,
  state: createMemoryState(),
  logger: "warn",
});
converse(bot);

/** The route for both of the app's URLs: events and interactivity. */
export async function POST(request: Request): Promise<Response> {
  return (await forwardSlack(request)) ?? bot.webhooks.slack(request);
}
