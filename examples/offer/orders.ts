/** The shop's order system. Only the gate has its key. */

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const TOTALS = new Map([
  ["/orders/1842", "99.00"],
  ["/orders/1843", "99.00"],
]);

export async function startOrders(): Promise<{ url: string; key: string; close(): void }> {
  const key = crypto.randomUUID();
  const server = createServer(({ url = "", headers }, response) => {
    const amount = TOTALS.get(url);
    const status = headers.authorization !== `Bearer ${key}` ? 401 : amount ? 200 : 404;
    response.writeHead(status, { "content-type": "application/json" });
    response.end(JSON.stringify(status === 200 ? { total: { amount, currency: "EUR" } } : {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, key, close: () => void server.close() };
}
