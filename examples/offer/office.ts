/** Starts the mail server, the order system, the gate and the application, and plays the people. */

import { join } from "node:path";

import { type ApprovalRequest, Visto } from "visto";
import {
  buildNitro,
  type Child,
  freePort,
  Gate,
  type Mail,
  Mailpit,
  scratch,
  startNitro,
  until,
  untilStepsAreRecorded,
} from "visto-harness";

import { startOrders } from "./orders.ts";

export interface Office {
  call<T>(path: string, body?: object): Promise<T>;
  /** Waits until that revision of the order's offer is pending. */
  pending(order: string, revision: number): Promise<ApprovalRequest>;
  manager: Visto;
  finance: Visto;
  mails(order: string): Promise<Mail[]>;
  /** Kills the application and the gate, and starts the gate, then `meanwhile`, then the application. */
  restart(meanwhile?: () => Promise<unknown>): Promise<void>;
  close(): Promise<void>;
}

export async function openOffice(): Promise<Office> {
  await buildNitro(import.meta.dirname);
  const [mailpit, orders] = [await Mailpit.launch(), await startOrders()];
  const gate = await Gate.launch({
    config: join(import.meta.dirname, "visto.toml"),
    env: { SMTP_URL: mailpit.smtpUrl, ORDERS_URL: orders.url, ORDERS_KEY: orders.key },
  });
  const [port, data] = [await freePort(), scratch()];
  const url = `http://127.0.0.1:${port}`;
  const { key, webhook_secret } = await gate.addAgent("sales-bot", "--callback", `${url}/visto`);
  const person = async (email: string, grant: string): Promise<Visto> =>
    new Visto({ url: gate.url, token: await gate.addPerson(email, grant) });
  const manager = await person("manager@example.com", "offers.approve@sales");
  const finance = await person("finance@example.com", "finance.approve@sales");
  const env = {
    VISTO_URL: gate.url,
    VISTO_TOKEN: key,
    VISTO_WEBHOOK_SECRET: webhook_secret,
    VISTO_CALLBACK_URL: `${url}/visto`,
  };
  const startApp = (): Promise<Child> => startNitro(import.meta.dirname, port, data, env);
  let app = await startApp();

  return {
    manager,
    finance,
    async call<T>(path: string, body?: object): Promise<T> {
      const init = body && { method: "POST", body: JSON.stringify(body) };
      const response = await fetch(url + path, {
        ...init,
        headers: { connection: "close" },
        signal: AbortSignal.timeout(90_000),
      });
      if (!response.ok) throw new Error(`${path} answered ${response.status}:\n${app.output}`);
      return (await response.json()) as T;
    },
    pending: (order, revision) =>
      until(`revision ${revision} for order ${order}`, async () => {
        const { items } = await manager.list({ reference: `order/${order}`, state: "pending" });
        return items.find((request) => request.revision === revision);
      }),
    mails: async (order) => (await mailpit.mails()).filter((mail) => mail.Subject.endsWith(`order ${order}`)),
    async restart(meanwhile) {
      await untilStepsAreRecorded(data);
      await Promise.all([app.kill(), gate.kill()]);
      await gate.start();
      await meanwhile?.();
      app = await startApp();
    },
    async close() {
      orders.close();
      await Promise.all([app.kill(), gate.kill(), mailpit.child.kill()]);
    },
  };
}
