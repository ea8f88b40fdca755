/** The chat as one bot on Teams, Discord, WhatsApp and Google Chat. It shows the gate's cards there too. */

import { createDiscordAdapter } from "@chat-adapter/discord";
import { createGoogleChatAdapter } from "@chat-adapter/gchat";
import { createMemoryState } from "@chat-adapter/state-memory";
import { createTeamsAdapter } from "@chat-adapter/teams";
import { createWhatsAppAdapter } from "@chat-adapter/whatsapp";
import { Chat } from "chat";
import { attachVisto } from "visto/chat";

import { type Conversation, converse } from "./conversation.ts";

// Each adapter reads its own variables.
const adapters = {
  teams: createTeamsAdapter(),
  discord: createDiscordAdapter(),
  whatsapp: createWhatsAppAdapter(),
  gchat: createGoogleChatAdapter({ endpointUrl: process.env.GOOGLE_CHAT_ENDPOINT_URL }),
};
const bot = new Chat<typeof adapters, Conversation>({
  userName: "sales",
  adapters,
  state: createMemoryState(),
  concurrency: "queue",
  logger: "warn",
});
converse(bot);

// Customers write to this bot too, so only the sales team's own conversations get cards.
const visto = attachVisto(bot, { place: process.env.SALES_PLACE, threads: process.env.SALES_THREADS?.split(" ") });
const routes = new Map<string, (request: Request) => Promise<Response>>(Object.entries({ visto, ...bot.webhooks }));

export default {
  async fetch(request: Request): Promise<Response> {
    return routes.get(new URL(request.url).pathname.slice(1))?.(request) ?? new Response("Not found", { status: 404 });
  },
};
