// Runs Gemini CLI with `sidesign hook`, against a scripted model that asks for two shell commands.
//
// Usage: hooked_gemini.mjs SIDESIGN RULES
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { text } from "node:stream/consumers";

const [sidesign, rules] = process.argv.slice(2);

const turns = ["forbidden.txt", "allowed.txt"].map((name) => ({
  functionCall: { name: "run_shell_command", args: { command: `touch ${name}` } },
}));
let told = false;
const model = createServer(async (request, response) => {
  const conversation = await text(request);
  told ||= conversation.includes("This tool call was blocked");
  const streams = request.url.includes("streamGenerateContent");
  const part = (streams && turns.shift()) || { text: "Done." };
  const reply = JSON.stringify({ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] });
  response.setHeader("Content-Type", streams ? "text/event-stream" : "application/json");
  response.end(streams ? `data: ${reply}\n\n` : reply);
}).listen(8000, "127.0.0.1");

mkdirSync(`${homedir()}/.gemini`);
const hooks = [{ type: "command", command: `${sidesign} hook --sandbox --rules ${rules}` }];
const settings = {
  hooks: { BeforeTool: [{ matcher: "run_shell_command", hooks }] },
  security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
  telemetry: { enabled: false },
  privacy: { usageStatisticsEnabled: false },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
};
writeFileSync(`${homedir()}/.gemini/settings.json`, JSON.stringify(settings));

const env = { ...process.env, GEMINI_API_KEY: "scripted", GOOGLE_GEMINI_BASE_URL: "http://127.0.0.1:8000" };
const gemini = spawn("gemini", ["--yolo", "--model", "scripted", "--prompt", "Make two files"], { env, stdio: ["ignore", 1, 2] });
[process.exitCode] = await once(gemini, "exit");
console.log("the model was told of a block:", told);
model.close();
