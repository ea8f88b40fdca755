/** Holds what a bot has sent to the services' own descriptions of it. */

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { Child, scratch } from "../process.ts";
import type { MockChat } from "./chat.ts";

type Sent = MockChat["sent"];

/** Microsoft and Google generate theirs from their schemas, and Discord's documentation recommends this one. */
const PACKAGES: [RegExp, string][] = [
  [/^IAdaptiveCard$/, "@microsoft/teams.cards"],
  [/^REST/, "discord-api-types/v10"],
  [/^chat_v1/, "@googleapis/chat"],
];
/** By the name of a type: the file, path and method of its operation. */
const OPERATIONS: Record<string, [string, string, string]> = {
  RESTPostAPIChannelMessageJSONBody: ["discord.json", "/channels/{channel_id}/messages", "post"],
  RESTPatchAPIChannelMessageJSONBody: ["discord.json", "/channels/{channel_id}/messages/{message_id}", "patch"],
  RESTPostAPIApplicationCommandsJSONBody: ["discord.json", "/applications/{application_id}/commands", "post"],
  RESTPostAPIWebhookWithTokenJSONBody: ["discord.json", "/webhooks/{webhook_id}/{webhook_token}", "post"],
  RESTPatchAPIWebhookWithTokenMessageJSONBody: [
    "discord.json",
    "/webhooks/{webhook_id}/{webhook_token}/messages/@original",
    "patch",
  ],
  WhatsApp: ["whatsapp.json", "/{Version}/{Phone-Number-ID}/messages", "post"],
};

/**
 * Discord and Meta publish OpenAPI files that are in no package. They are used too if `CHAT_SCHEMAS` names a folder that
 * has them, as `discord.json` and `whatsapp.json`.
 */
export async function holdToSchemas(chats: MockChat[]): Promise<void> {
  const sent = chats.flatMap((chat) => chat.sent);
  await holdToTypes(sent);
  if (process.env.CHAT_SCHEMAS) await holdToOpenApi(sent, process.env.CHAT_SCHEMAS);
}

/** As literals, in which the compiler refuses an unknown key too. */
async function holdToTypes(sent: Sent): Promise<void> {
  const lines = sent.flatMap(([type, body], index) => {
    const from = PACKAGES.find(([pattern]) => pattern.test(type))?.[1];
    return from ? `export const sent${index}: import("${from}").${type} = ${JSON.stringify(body)};` : [];
  });
  assert.ok(PACKAGES.every(([, from]) => lines.some((line) => line.includes(from))));
  const directory = scratch(import.meta.dirname);
  const compilerOptions = { module: "nodenext", strict: true, noEmit: true, skipLibCheck: true, types: [] };
  writeFileSync(join(directory, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  writeFileSync(join(directory, "sent.ts"), lines.join("\n"));
  await new Child(join(import.meta.dirname, "../../../../node_modules/.bin/tsc"), ["-p", directory]).succeeds();
}

async function holdToOpenApi(sent: Sent, folder: string): Promise<void> {
  const ajv = new (await import("ajv/dist/2020.js")).Ajv2020({ strict: false, validateFormats: false });
  const read = (file: string) => JSON.parse(readFileSync(join(folder, file), "utf8"));
  ajv.addSchema(read("discord.json"), "discord.json").addSchema(amended(read("whatsapp.json")), "whatsapp.json");
  for (const [type, whole] of sent) {
    // Meta's file is of a version that knew people only by their phone number.
    const { recipient, ...rest } = whole as { recipient?: string };
    const body = recipient ? { to: recipient, ...rest } : rest;
    const [file, path = "", method] = OPERATIONS[type] ?? [];
    if (!file) continue;
    const steps = ["paths", path, method, "requestBody", "content", "application/json", "schema"];
    const pointer = steps.map((step = "") => encodeURIComponent(step.replaceAll("/", "~1"))).join("/");
    assert.ok(ajv.validate(`${file}#/${pointer}`, body), `${ajv.errorsText()}\n${JSON.stringify(body)}`);
  }
}

/** Meta's file, for version 23, disagrees with Meta's guides in two ways. As it stands it would take no text at all. */
function amended(document: any): object {
  const { BaseMessageProperties, TextMessage, InteractiveMessage, LanguageObject } = document.components.schemas;
  for (const {
    allOf: [, own],
  } of [TextMessage, InteractiveMessage])
    own.properties = { ...BaseMessageProperties.properties, ...own.properties };
  LanguageObject.required = ["code"];
  return document;
}
