/** One offer's way from draft to mail, through the workflow and through the chat. Each tells `log` what happens. */

import type { ApprovalRequest } from "visto";

import type { Office } from "./office.ts";

type Log = (line: string) => void;

const COMMENT = "At most 10% off, please.";

function show({ revision, content, facts }: ApprovalRequest): string {
  const [text, price, listed] = [content.text, content.price, facts.order?.price].map((value) => JSON.stringify(value));
  return `Revision ${revision} is pending: ${text} ${price}, against a list price of ${listed}`;
}

async function approve(office: Office, request: ApprovalRequest, log: Log): Promise<void> {
  const isTheirTurn = async (): Promise<boolean> => (await office.finance.get(request.id)).can.includes("approve");
  log(`Finance can approve before the manager: ${await isTheirTurn()}`);
  await office.manager.decide(request, "approve");
  log(`Finance can approve after the manager: ${await isTheirTurn()}`);
  await office.finance.decide(request, "approve");
}

async function showMails(office: Office, order: string, log: Log): Promise<void> {
  const mails = await office.mails(order);
  log(`Mails sent: ${mails.length}`);
  for (const { To, Text } of mails)
    log(`To ${To.map(({ Address }) => Address).join(", ")}: ${Text.trim().replaceAll(/\s+/g, " ")}`);
}

export async function throughWorkflow(office: Office, log: Log): Promise<void> {
  const { run } = await office.call<{ run: string }>("/offers", { order: "1842", recipient: "customer@example.com" });
  const first = await office.pending("1842", 1);
  log(show(first));

  log("The application and the gate are killed, and start again. The manager asks for changes.");
  await office.restart();
  await office.manager.decide(first, "request_changes", { comment: COMMENT });
  const second = await office.pending("1842", 2);
  log(show(second));
  await showMails(office, "1842", log);

  log("Both are killed again. The manager and finance approve while the application is down.");
  await office.restart(() => approve(office, second, log));
  log(`The workflow returns ${JSON.stringify(await office.call(`/offers?run=${run}`))}`);
  await showMails(office, "1842", log);
}

export async function throughChat(office: Office, log: Log): Promise<void> {
  let messages: object[] = [];
  const write = async (content: string): Promise<void> => {
    const turn = await office.call<{ text: string; messages: object[] }>("/chat", {
      thread: "7",
      messages: [...messages, { role: "user", content }],
    });
    messages = turn.messages;
    log(`"${content}" -> ${turn.text}`);
  };

  await write("Make an offer for order 1843.");
  await write("Send it to buyer@example.com.");
  log("The manager asks for changes.");
  await office.manager.decide(await office.pending("1843", 2), "request_changes", { comment: COMMENT });
  await write("Any news?");
  await showMails(office, "1843", log);

  log("The application and the gate are killed, and start again. The manager and finance approve.");
  await office.restart();
  const third = await office.pending("1843", 3);
  await approve(office, third, log);
  await office.manager.wait(third.id, { timeout: 90 });
  await write("And now?");
  await showMails(office, "1843", log);
}
