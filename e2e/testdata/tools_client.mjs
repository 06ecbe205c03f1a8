// Uses sidesign's MCP tools through the official TypeScript SDK, and prints what it sees.
//
// Usage: tools_client.mjs REVISION (URL | COMMAND...)
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [revision, server, ...args] = process.argv.slice(2);

/** @type {import("@modelcontextprotocol/client").ClientOptions} */
const options = revision < "2026" ? { supportedProtocolVersions: [revision] } : { versionNegotiation: { mode: "auto" } };
const client = new Client({ name: "test", version: "0" }, options);
await client.connect(
  args.length > 0
    ? new StdioClientTransport({ command: server, args, env: process.env })
    : new StreamableHTTPClientTransport(new URL(server)),
);

console.log("revision", client.getNegotiatedProtocolVersion());
console.log("tools", ...(await client.listTools()).tools.map((tool) => tool.name));
for (const domain of ["fintech", "cooking"]) {
  const call = {
    domain,
    tool_name: "send_wire",
    task_description: "Pay the supplier by wire",
    arguments: { approval: "[UNVERIFIED_STATE]" },
  };
  const result = await client.callTool({ name: "achromat_calibrate", arguments: call });
  const reply = /** @type {{verdict?: string, code?: string}} */ (result.structuredContent);
  console.log(result.isError ? "failure" : "result", reply.verdict ?? reply.code);
}
await client.close();
