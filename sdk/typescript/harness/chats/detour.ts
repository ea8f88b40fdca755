/**
 * Loaded into a bot with `--import`. The adapters keep their real addresses, for tokens and key sets too, but each TLS
 * connection goes to the mocks on the loopback instead, and any other connection that would leave the machine throws.
 */

import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import tls from "node:tls";

const LOOPBACK = "127.0.0.1";

for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (this: net.Socket, ...given: unknown[]) {
  const host = (given.flat()[0] as { host?: string }).host ?? given[1];
  if (host !== LOOPBACK) throw new Error(`A test tried to reach ${String(host)}.`);
  return Reflect.apply(connect, this, given) as net.Socket;
};

tls.connect = () => {
  const socket = net.connect({ host: LOOPBACK, port: Number(process.env.MOCK_CHATS_PORT) });
  return socket.once("connect", () => socket.emit("secureConnect")) as tls.TLSSocket;
};
syncBuiltinESMExports();
