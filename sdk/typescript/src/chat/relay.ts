#!/usr/bin/env node
/** `visto-relay`: a bot that does nothing but show the gate's cards, on each service whose variables are set. */

import type { Adapter } from "chat";

import { serve } from "./server.js";

const { env } = process;

/** By adapter: the variables that it needs, of which the first turns it on, and how it is made. */
const SERVICES: Record<string, [string[], () => Promise<Adapter>]> = {
  teams: [
    ["TEAMS_APP_ID", "TEAMS_APP_PASSWORD", "TEAMS_APP_TENANT_ID"],
    async () => {
      // Without the tenant here, the adapter can write in private only to those whom it remembers.
      const config = { appTenantId: env.TEAMS_APP_TENANT_ID, logger: await logger() };
      return (await import("@chat-adapter/teams")).createTeamsAdapter(config);
    },
  ],
  discord: [
    ["DISCORD_BOT_TOKEN", "DISCORD_PUBLIC_KEY", "DISCORD_APPLICATION_ID"],
    async () => (await import("@chat-adapter/discord")).createDiscordAdapter({ logger: await logger() }),
  ],
  whatsapp: [
    ["WHATSAPP_ACCESS_TOKEN", "WHATSAPP_APP_SECRET", "WHATSAPP_PHONE_NUMBER_ID", "WHATSAPP_VERIFY_TOKEN"],
    async () => (await import("@chat-adapter/whatsapp")).createWhatsAppAdapter({ logger: await logger() }),
  ],
  gchat: [
    ["GOOGLE_CHAT_CREDENTIALS", "GOOGLE_CHAT_ENDPOINT_URL", "GOOGLE_CHAT_WORKSPACE_ADDON_SERVICE_ACCOUNT_EMAIL"],
    async () => {
      const config = { endpointUrl: env.GOOGLE_CHAT_ENDPOINT_URL, logger: await logger() };
      return (await import("@chat-adapter/gchat")).createGoogleChatAdapter(config);
    },
  ],
};

async function logger() {
  return new (await import("chat")).ConsoleLogger("warn");
}

async function main(): Promise<void> {
  const used = Object.entries(SERVICES).filter(([, [[first = ""]]]) => env[first]);
  const firsts = Object.values(SERVICES).map(([[first]]) => first);
  if (used.length === 0) throw new Error(`Set the variables of at least one service: ${firsts.join(", ")}.`);
  const needed = ["VISTO_URL", "VISTO_CHANNEL_SECRET", ...used.flatMap(([, [names]]) => names)];
  const missing = needed.filter((name) => !env[name]);
  if (missing.length > 0) throw new Error(`Set ${missing.join(", ")}.`);

  const packages = ["chat", "@chat-adapter/state-memory", ...used.map(([name]) => `@chat-adapter/${name}`)];
  await Promise.all(packages.map((name) => import(name))).catch((error: { code?: string }) => {
    throw error.code === "ERR_MODULE_NOT_FOUND" ? new Error(`First run: npm install ${packages.join(" ")}`) : error;
  });
  const adapters: Record<string, Adapter> = {};
  for (const [name, [, make]] of used) adapters[name] = await make();
  const state = (await import("@chat-adapter/state-memory")).createMemoryState();
  const bot = new (await import("chat")).Chat({ userName: "visto", adapters, state, logger: "warn" });
  const [name, language] = env.VISTO_WHATSAPP_TEMPLATE?.split(":") ?? [];
  const pushes = (await import("./index.js")).attachVisto(bot, {
    place: env.VISTO_PLACE,
    threads: env.VISTO_THREADS?.split(/[\s,]+/).filter(Boolean),
    whatsappTemplate: name ? { name, language } : undefined,
  });
  // The ids of Teams cannot be read off its apps.
  bot.onNewMention(async (thread, { text }) => {
    if (/\bplace\s*$/i.test(text)) await thread.post({ raw: `VISTO_PLACE: \`${thread.channelId}\`` });
  });
  await bot.initialize();

  const routes = new Map<string, (request: Request) => Promise<Response>>([
    ["visto", pushes],
    ...Object.entries(bot.webhooks),
  ]);
  const route = async (request: Request): Promise<Response> =>
    routes.get(new URL(request.url).pathname.slice(1))?.(request) ?? new Response("Not found", { status: 404 });
  const [port, host] = [Number(env.PORT || 3000), env.HOST || "127.0.0.1"];
  await serve(route, port, host);
  console.log(`Listening on http://${host}:${port}, at /${[...routes.keys()].join(", /")}`);
}

await main().catch((error: unknown) => {
  console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
});
