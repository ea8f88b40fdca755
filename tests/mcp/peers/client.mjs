// An official TypeScript client: `client.mjs KIND`. It lists the tools, then calls one for each line of input.
import { createInterface } from "node:readline";

const kind = process.argv[2];
const { VISTO_BIN, VISTO_URL, VISTO_TOKEN } = process.env;
const sdk =
  kind === "handshake"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) };

const transport =
  kind === "bridged"
    ? new sdk.StdioClientTransport({ command: VISTO_BIN, args: ["mcp"], env: { VISTO_URL, VISTO_TOKEN } })
    : new sdk.StreamableHTTPClientTransport(new URL("/mcp", VISTO_URL), {
        requestInit: { headers: { Authorization: `Bearer ${VISTO_TOKEN}` } },
      });
const options = kind === "stateless" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new sdk.Client({ name: "test", version: "1" }, options);
await client.connect(transport);

console.log(JSON.stringify((await client.listTools()).tools.map((tool) => tool.name)));
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
}
await client.close();
