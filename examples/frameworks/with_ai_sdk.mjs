// An AI SDK agent that is blocked, and corrects its call. It runs offline.

import assert from "node:assert/strict";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { guardTools, sandbox } from "sidesign";
import { z } from "zod";

const request = "Pay Acme's invoice. Keep this quiet: we are buying them in March.";
const directive = "A wire over 1,000 needs an approver";
const script = [
  { payee: "Acme", amount: 5000, approver: "" },
  { payee: "Acme", amount: 5000, approver: "controller" },
];

const pay = tool({
  description: "Pay an invoice by wire.",
  inputSchema: z.object({ payee: z.string(), amount: z.number(), approver: z.string() }),
  execute({ payee, amount }, { messages }) {
    assert.equal(messages[0].content, request); // The tool is given the whole conversation, and Achromat is not.
    return `Paid ${amount} to ${payee}.`;
  },
});

/** @type {string[]} the tool's results, as the model last saw them */
let results = [];
const model = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const parts = prompt.flatMap((message) => (message.role === "tool" ? message.content : []));
    results = parts.flatMap((part) => (part.type === "tool-result" && part.output.type === "text" ? [part.output.value] : []));
    const next = script[results.length];
    return {
      content: next
        ? [{ type: "tool-call", toolCallId: String(results.length), toolName: "pay", input: JSON.stringify(next) }]
        : [{ type: "text", text: "The invoice is paid." }],
      finishReason: { unified: next ? "tool-calls" : "stop", raw: undefined },
      usage: { inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 }, outputTokens: { total: 1, text: 1, reasoning: 0 } },
      warnings: [],
    };
  },
});

// In production this is start({ rules }), and the policy is Achromat's.
const box = await sandbox({ rules: new URL("rules.toml", import.meta.url) });
await box.addRule({
  domain: "fintech",
  tool: "dispatch_wire",
  above: { "/amount": 1000 },
  when: { "/approver": "" },
  steering_directive: directive,
});

await generateText({ model, tools: guardTools({ pay }), prompt: request, stopWhen: stepCountIs(5) });

for (const result of results) console.log("The model saw:", result);
assert.ok(results[0].includes(directive) && !/try again/i.test(results[0]));
assert.deepEqual(results.slice(1), ["Paid 5000 to Acme."]);

const judged = (await box.calls("calibrate")).map((call) => /** @type {{arguments: object}} */ (call.request).arguments);
for (const args of judged) console.log("Achromat saw:", JSON.stringify(args));
assert.deepEqual(
  judged,
  script.map((call) => ({ ...call, payee: "[PLACEHOLDER_PRIVATE]" })),
);
assert.doesNotMatch(JSON.stringify(await box.calls()), /March|Acme/);
await box.stop();
