// An official TypeScript client with no key. It prints where to consent, reads the code, and prints its tools.
import { createInterface } from "node:readline";

import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, redirectUrl] = process.argv.slice(2);
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "Official", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  redirectToAuthorization: (address) => console.log(address.href),
};
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const [client, first] = [new Client({ name: "test", version: "1" }), transport()];
await client.connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
for await (const code of createInterface({ input: process.stdin })) await first.finishAuth(code);
// It must then renew by itself.
kept.tokens.access_token = "lapsed";
await client.connect(transport());
console.log(JSON.stringify((await client.listTools()).tools.map((tool) => tool.name)));
await client.close();
