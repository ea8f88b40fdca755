import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { Child } from "visto-harness";

// The demo prints what it reads back from the gate, the workflow and the mail server.
test("an offer is drafted, changed, approved and mailed once, across restarts", async () => {
  const output = await new Child(process.execPath, [join(import.meta.dirname, "demo.ts")]).succeeds();
  const [, workflow, chat] = output.split(/\n-- .*\n/).map((part) => part.trim().split("\n"));
  assert.deepEqual(workflow, [
    'Revision 1 is pending: "We can offer you 20% off." "79.20", against a list price of "99.00"',
    "The application and the gate are killed, and start again. The manager asks for changes.",
    'Revision 2 is pending: "We can offer you 10% off." "89.10", against a list price of "99.00"',
    "Mails sent: 0",
    "Both are killed again. The manager and finance approve while the application is down.",
    "Finance can approve before the manager: false",
    "Finance can approve after the manager: true",
    'The workflow returns {"outcome":"approved","revision":2}',
    "Mails sent: 1",
    "To customer@example.com: We can offer you 10% off. Price: 89.10 EUR",
  ]);
  assert.deepEqual(chat, [
    '"Make an offer for order 1843." -> I still need: recipient.',
    '"Send it to buyer@example.com." -> Revision 2 of the offer is pending.',
    "The manager asks for changes.",
    '"Any news?" -> Revision 3 of the offer is pending.',
    "Mails sent: 0",
    "The application and the gate are killed, and start again. The manager and finance approve.",
    "Finance can approve before the manager: false",
    "Finance can approve after the manager: true",
    '"And now?" -> Revision 3 of the offer is sent.',
    "Mails sent: 1",
    "To buyer@example.com: We can offer you 10% off. Price: 89.10 EUR",
  ]);
});
