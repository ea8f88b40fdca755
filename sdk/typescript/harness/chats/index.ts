/** Teams, Discord, WhatsApp and Google Chat on one loopback port, and a bot that can reach nothing else. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { Child, freePort } from "../process.ts";
import type { Answer, MockChat } from "./chat.ts";
import { MockDiscord } from "./discord.ts";
import { MockGoogleChat } from "./gchat.ts";
import { MockTeams } from "./teams.ts";
import { MockWhatsApp } from "./whatsapp.ts";

export type { MockChat, Seen } from "./chat.ts";
export { holdToSchemas } from "./schemas.ts";

/** Runs the module that its argument names. */
export const HOST = join(import.meta.dirname, "host.ts");

export class Chats {
  readonly teams = new MockTeams();
  readonly discord = new MockDiscord();
  readonly whatsapp = new MockWhatsApp();
  readonly gchat = new MockGoogleChat();
  readonly all: MockChat[] = [this.teams, this.discord, this.whatsapp, this.gchat];
  /** The calls that a service would not have known or taken. */
  readonly violations: string[] = [];
  /** Where the bot is to listen. */
  botUrl = "";
  readonly #server: Server = createServer(async (request, response) => {
    const [status, body] = await this.#answer(request);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });

  static async launch(): Promise<Chats> {
    const chats = new Chats();
    await once(chats.#server.listen(0, "127.0.0.1"), "listening");
    chats.botUrl = `http://127.0.0.1:${await freePort()}`;
    for (const chat of chats.all) chat.botUrl = chats.botUrl;
    return chats;
  }

  /** With the variables of all four adapters. */
  startBot(args: string[], env: Record<string, string>): Promise<Child> {
    const ports = {
      HOST: "127.0.0.1",
      PORT: new URL(this.botUrl).port,
      MOCK_CHATS_PORT: String((this.#server.address() as AddressInfo).port),
    };
    const all = Object.assign(ports, ...this.all.map((chat) => chat.env), env);
    const detour = ["--import", join(import.meta.dirname, "detour.ts")];
    return new Child(process.execPath, [...detour, ...args], { env: all }).prints("Listening");
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage): Promise<Answer> {
    const { method = "", headers } = request;
    const url = new URL(`https://${headers.host}${request.url}`);
    // A bot that is killed may leave a call unfinished.
    const raw = await text(request).catch(() => undefined);
    if (raw === undefined) return [400];
    try {
      const isForm = headers["content-type"]?.includes("urlencoded");
      const body: unknown = isForm ? Object.fromEntries(new URLSearchParams(raw)) : JSON.parse(raw || "null");
      const chat = this.all.find(({ hosts }) => hosts.includes(url.hostname));
      if (!chat) throw new Error("There is no such service.");
      return chat.answer({ method, url, authorization: headers.authorization ?? "", body });
    } catch (error) {
      this.violations.push(`${method} ${url}: ${String(error)}`);
      return [400, { error: { message: String(error) } }];
    }
  }
}
