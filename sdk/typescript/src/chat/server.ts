/** Serves a function from `Request` to `Response` with Node's own server. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";

const MOST_BYTES = 1 << 20;

type Handler = (request: Request) => Promise<Response>;

export async function serve(handle: Handler, port: number, host: string): Promise<Server> {
  const server = createServer({ requestTimeout: 30_000 }, async (incoming, outgoing) => {
    const response = await answer(handle, incoming).catch((error: unknown) => {
      console.error(error);
      return new Response("Internal error", { status: 500 });
    });
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    outgoing.end(Buffer.from(await response.arrayBuffer()));
  });
  await once(server.listen(port, host), "listening");
  return server;
}

async function answer(handle: Handler, incoming: IncomingMessage): Promise<Response> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MOST_BYTES) return new Response("Too large", { status: 413, headers: { connection: "close" } });
    chunks.push(chunk);
  }
  const { method, url, headers } = incoming;
  const body = method === "GET" || method === "HEAD" ? undefined : Buffer.concat(chunks);
  return handle(new Request(`http://localhost${url}`, { method, headers: headers as Record<string, string>, body }));
}
