/** Shows the gate's cards through a Chat SDK bot, on Teams, Discord, WhatsApp and Google Chat. */

import type { Adapter, Chat } from "chat";

import { setting } from "../settings.js";
import { Discord } from "./discord.js";
import { Gate } from "./gate.js";
import { GoogleChat } from "./gchat.js";
import { Places } from "./places.js";
import { Presses } from "./presses.js";
import { Pushes } from "./pushes.js";
import { OURS, type Service } from "./service.js";
import { Teams } from "./teams.js";
import { type Template, WhatsApp } from "./whatsapp.js";

export type { Template };

export interface AttachOptions {
  /** The gate's address, by default `VISTO_URL`. */
  url?: string;
  /** The channel's secret, by default `VISTO_CHANNEL_SECRET`. */
  secret?: string;
  /** Where cards go, as the Chat SDK's id of a channel or a thread. A `direct` channel needs none. */
  place?: string;
  /** The other channels and threads in which a proposal's `card_thread` may put its card. Everyone there reads it. */
  threads?: string[];
  /** Invites someone on WhatsApp who has not written in the last 24 hours. It must have no parameters. */
  whatsappTemplate?: Template;
}

/**
 * Makes the bot the relay of a `webhook` channel, and gives the route that the channel's `url` must lead to. The bot's
 * own handlers go on as before, but no longer see link codes, or the comments that the relay has asked for.
 */
export function attachVisto<Adapters extends Record<string, Adapter>, State>(
  bot: Chat<Adapters, State>,
  options: AttachOptions = {},
): (request: Request) => Promise<Response> {
  const secret = setting(options.secret, "secret", "VISTO_CHANNEL_SECRET");
  const [gate, state] = [
    new Gate(setting(options.url, "url", "VISTO_URL"), secret, bot.getLogger(OURS)),
    bot.getState(),
  ];
  const services = Object.entries({ teams: Teams, discord: Discord, whatsapp: WhatsApp, gchat: GoogleChat }).flatMap(
    ([name, Kind]): Service[] => {
      const adapter: Adapter | undefined = bot.getAdapter(name);
      return adapter ? [new Kind(adapter, state, options.whatsappTemplate)] : [];
    },
  );
  if (services.length === 0) throw new TypeError("The bot needs an adapter named teams, discord, whatsapp or gchat.");
  const pushes = new Pushes(new Places(services, options.place || undefined, options.threads ?? []), state);
  const presses = new Map(services.map((service) => [service.adapter.name, new Presses(service, gate, state)]));

  bot.onAction((event) => presses.get(event.adapter.name)?.onAction(event));
  bot.onModalSubmit(OURS, async (event) => presses.get(event.adapter.name)?.onDialog(event));
  bot.onSlashCommand(`/${OURS}`, ({ adapter, channel, user, raw, text }) =>
    presses.get(adapter.name)?.onCommand({ threadId: channel.id, user, raw }, text),
  );
  // A handler would either take every private message from the bot's own, or let a code reach its model and history.
  const handle = bot.handleIncomingMessage.bind(bot);
  bot.handleIncomingMessage = async (adapter, thread, message) => {
    const isOurs = !message.author.isMe && (await presses.get(adapter.name)?.onMessage(thread, message));
    if (!isOurs) await handle(adapter, thread, message);
  };

  return async (request) => {
    const push = await gate.read(request);
    if (!push) return Response.json({ detail: "This is not a push that the gate has just signed." }, { status: 401 });
    await bot.initialize();
    return pushes.answer(push);
  };
}
