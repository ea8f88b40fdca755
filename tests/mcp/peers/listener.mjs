// Official TypeScript clients, one of each kind that is named. Each prints its tools whenever it is told of a change.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { VISTO_BIN, VISTO_URL, VISTO_TOKEN } = process.env;

async function listen(kind) {
  const onChanged = (error, tools) => error ?? console.log(JSON.stringify([kind, tools.map((tool) => tool.name)]));
  const version = kind.includes("stateless") ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
  const client = new Client({ name: "test", version: "1" }, { ...version, listChanged: { tools: { onChanged } } });
  await client.connect(
    kind.includes("bridged")
      ? new StdioClientTransport({ command: VISTO_BIN, args: ["mcp"], env: { VISTO_URL, VISTO_TOKEN } })
      : new StreamableHTTPClientTransport(new URL("/mcp", VISTO_URL), {
          requestInit: { headers: { Authorization: `Bearer ${VISTO_TOKEN}` } },
        }),
  );
}

await Promise.all(process.argv.slice(2).map(listen));
process.stdin.resume();
