import { openOffice } from "./office.ts";
import { throughChat, throughWorkflow } from "./story.ts";

console.log("Building the application…");
const office = await openOffice();
try {
  console.log("\n-- As a workflow");
  await throughWorkflow(office, console.log);
  console.log("\n-- As a chat with AI SDK tools");
  await throughChat(office, console.log);
} finally {
  await office.close();
}
