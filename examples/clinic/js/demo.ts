import { Clinic, NORTH_STAFF, TEN_MESSAGES } from "./clinic.ts";

const clinic = await Clinic.open();

async function write(thread: string, text: string, deadline?: number): Promise<void> {
  console.log(`patient: ${text}\n    bot: ${await clinic.write(thread, text, deadline)}`);
}

async function hear(thread: string): Promise<void> {
  await clinic.continued(thread);
  for (const text of clinic.records.said(thread)) console.log(`    bot: ${text}`);
}

try {
  await clinic.startBot("chat");
  const resumer = await clinic.startBot("resume");
  const staff = await clinic.staff(NORTH_STAFF);

  await write("chat-1", "Please cancel A-1");
  for (const text of TEN_MESSAGES) await write("chat-1", text);
  const request = await clinic.request("chat-1");
  console.log(`\n-- The request is still ${request.state}.`);
  const outsider = await clinic.staff(["appointments.review@clinic/south", "appointments.cancel@clinic/south"]);
  await outsider
    .decide(request, "approve")
    .catch((error: unknown) => console.log(`-- Staff of another clinic get ${String(error)}`));

  console.log("-- The resumer is killed, staff approve, the gate is killed, and both start again.");
  await resumer.kill();
  await staff.decide(request, "approve");
  await clinic.gate.kill();
  await clinic.gate.start();
  await clinic.startBot("resume");
  await hear("chat-1");
  console.log(`-- Cancellations of A-1: ${clinic.records.cancellations("A-1")}\n\n-- Staff reject the next one.`);

  await write("chat-2", "Please cancel A-2");
  await staff.decide(await clinic.request("chat-2"), "reject");
  await hear("chat-2");

  console.log("\n-- Nobody answers the last one.");
  await write("chat-3", "Please cancel A-3", 2);
  await hear("chat-3");
} finally {
  await clinic.close();
}
