// Uses two reference MCP servers behind `sidesign guard`, through the official TypeScript SDK.
//
// Usage: guarded_servers.mjs SIDESIGN RULES
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, rules] = process.argv.slice(2);

/**
 * @param {string} rules
 * @param {string[]} server
 */
async function connect(rules, ...server) {
  const client = new Client({ name: "test", version: "0" }, { capabilities: { sampling: {} } });
  client.setRequestHandler("sampling/createMessage", () => ({
    model: "scripted",
    role: "assistant",
    content: { type: "text", text: "a scripted answer" },
  }));
  const args = ["guard", "--sandbox", "--rules", rules, "--", ...server];
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  await client.listTools(); // From now on the SDK holds each result to its tool's schema.
  return client;
}

const files = await connect(rules, "mcp-server-filesystem", ".");
for (const name of ["forbidden.txt", "allowed.txt"]) {
  const result = await files.callTool({ name: "write_file", arguments: { path: resolve(name), content: "text" } });
  console.log(`${name}:`, result.isError ? "stopped" : "ran", /** @type {{text: string}} */ (result.content[0]).text);
}
await files.close();

writeFileSync(`${rules}.all`, "[[rule]]\ntools = ['*']\ndomain = 'devsecops'\ntask = 'Try a tool of a test server'\n");
const everything = await connect(`${rules}.all`, "mcp-server-everything", "stdio");
let progress = 0;
await everything.callTool(
  { name: "trigger-long-running-operation", arguments: { duration: 1.5, steps: 3 } },
  { onprogress: () => progress++ },
);
console.log("progress:", Math.min(progress, 2)); // The last can come with the result, which the SDK handles first.
const sampled = await everything.callTool({ name: "trigger-sampling-request", arguments: { prompt: "Say something" } });
console.log("sampled:", JSON.stringify(sampled).includes("a scripted answer"));
const { resources } = await everything.listResources();
console.log("resource read:", (await everything.readResource({ uri: resources[0].uri })).contents.length > 0);
await everything.close();
