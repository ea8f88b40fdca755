// Adds an agent's key to calls on their way to the gate, since the conformance suite cannot send one.
import { createServer, request } from "node:http";

const [port, gate, key] = process.argv.slice(2);
let calls = 0;
createServer((call, answer) => {
  const headers = [...call.rawHeaders, "Authorization", `Bearer ${key}`];
  // Scenarios make the very same calls, which within one scope would be repeats.
  const onward = request(`${gate}/mcp?scope=${++calls}`, { method: call.method, headers }, (reply) => {
    reply.pipe(answer.writeHead(reply.statusCode, reply.rawHeaders));
  });
  call.pipe(onward).on("error", () => answer.destroy());
}).listen(Number(port), "127.0.0.1");
