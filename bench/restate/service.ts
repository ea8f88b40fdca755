// The approval cycle on Restate, in the quickest form that we found: a handler waits on an awakeable, and then sends.

import { createServer, request } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { text } from "node:stream/consumers";

import { type Context, createEndpointHandler, service } from "@restatedev/restate-sdk";

type Offer = { name: string };

const [receiver, ingress, endpointPort, deskPort] = process.argv.slice(2);
/** Only the handler learns its awakeable's id, and whoever approves needs it. */
const proposers = new Map<string, (awakeable: string) => void>();

function post(url: string, body: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const call = request(url, { method: "POST", headers: { "content-type": "application/json" } }, (answer) => {
      answer.resume();
      if (answer.statusCode && answer.statusCode < 300) resolve();
      else reject(new Error(`${url} answered ${answer.statusCode}`));
    });
    call.on("error", reject).end(body);
  });
}

async function hold(context: Context, offer: Offer): Promise<void> {
  const approval = context.awakeable<boolean>();
  proposers.get(offer.name)?.(approval.id);
  proposers.delete(offer.name);
  await approval.promise.orTimeout({ hours: 24 });
  await context.run("send", () => post(receiver, JSON.stringify(offer)));
}

const offers = service({ name: "offers", handlers: { hold } });
createHttp2Server(createEndpointHandler({ services: [offers] })).listen(Number(endpointPort), "127.0.0.1");

// Takes a proposal, and answers with the id that approves it.
createServer(async (call, answer) => {
  const body = await text(call);
  const awakeable = new Promise<string>((resolve) => proposers.set((JSON.parse(body) as Offer).name, resolve));
  await post(`${ingress}/offers/hold/send`, body).then(
    async () => answer.end(await awakeable),
    (error: Error) => answer.writeHead(502).end(error.message),
  );
}).listen(Number(deskPort), "127.0.0.1");
