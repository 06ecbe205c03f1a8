// Shakes hands with each NAME:PORT on loopback, trusting NODE_EXTRA_CA_CERTS.
import { once } from "node:events";
import { connect } from "node:tls";

for (const server of process.argv.slice(2)) {
  const [servername, port] = server.split(":");
  const socket = connect({ host: "127.0.0.1", port: Number(port), servername });
  console.log(await once(socket, "secureConnect").then(() => "trusted", String));
  socket.destroy();
}
