// The Node module with rules, from the installed tarball.

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, beforeEach, test } from "node:test";
import { generateText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { check, guard, guardTools, sandbox, start } from "sidesign";
import { z } from "zod";

const rules = new URL("rules.toml", import.meta.url);
const nowhere = "http://127.0.0.1:1";
const inputSchema = z.object({ amount: z.number() });
process.env.ACHROMAT_BASE_URL = nowhere;

/** @type {import("sidesign").Sandbox} */
let box;
beforeEach(async () => {
  await box?.stop();
  box = await sandbox({ rules });
  await box.addRule({ domain: "fintech", tool: "dispatch_wire", above: { "/amount": 1000 }, steering_directive: "Ask the controller" });
});
after(() => box.stop());

/**
 * Has a model call the set's one tool.
 * @param {import("ai").ToolSet} tools
 * @param {number} amount
 * @returns {Promise<string>} what the model is given, as JSON
 */
async function call(tools, amount) {
  const model = new MockLanguageModelV3({
    doGenerate: {
      content: [{ type: "tool-call", toolCallId: "1", toolName: Object.keys(tools)[0], input: JSON.stringify({ amount }) }],
      finishReason: { unified: "tool-calls", raw: undefined },
      usage: { inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 }, outputTokens: { total: 1, text: 1, reasoning: 0 } },
      warnings: [],
    },
  });
  const { response } = await generateText({ model, tools, prompt: "A confidential conversation" });
  return JSON.stringify(response.messages.at(-1));
}

test("the rules decide a check with no domain and task", async () => {
  for (const [name, ...expected] of /** @type {const} */ ([
    ["pay", false, "POLICY", undefined],
    ["try_out", true, "OBSERVED", "block"],
    ["close_account", false, "RULE", undefined],
    ["refund", false, "ASK", undefined],
    ["look", true, "UNCHECKED", undefined],
  ])) {
    const { allowed, code, would } = await check({ tool: name, arguments: { amount: 5000 } });
    assert.deepEqual([allowed, code, would], expected, name);
  }
  await assert.rejects(guard({ tool: "close_account" }, () => 1)(), /Ask the finance team/);
  assert.equal(box.env.SIDESIGN_SIDECAR_URL, box.url);
});

test("a large call is asked about by its name", async () => {
  const large = { file: "é".repeat(1 << 19) };
  assert.equal((await check({ tool: "look", arguments: large })).code, "UNCHECKED");
  assert.equal((await check({ tool: "pay", arguments: large })).code, "UNCHECKABLE");
});

test("a stopped call is the result of every kind of tool", async () => {
  /** @type {number[]} */
  const paid = [];
  const pay = (/** @type {{amount: number}} */ { amount }) => `paid ${paid.push(amount) && amount}`;
  const stream = async function* (/** @type {{amount: number}} */ args) {
    yield "paying";
    yield pay(args);
  };
  const kinds = [
    tool({ inputSchema, execute: pay }),
    tool({ inputSchema, execute: async (args) => pay(args) }),
    tool({ inputSchema, execute: stream }),
    tool({ inputSchema, execute: (args) => stream(args) }),
    tool({ inputSchema, execute: (args) => ({ text: pay(args) }), toModelOutput: ({ output }) => ({ type: "text", value: output.text }) }),
  ];
  for (const kind of kinds) {
    assert.match(await call(guardTools({ pay: kind }), 5), /"value":"paid 5"/);
    assert.match(await call(guardTools({ pay: kind }), 5000), /Ask the controller/);
    assert.match(await call(guardTools({ pay: kind }, { url: nowhere }), 6), /has not run/);
  }
  assert.deepEqual(paid, [5, 5, 5, 5, 5]);
  assert.doesNotMatch(JSON.stringify(await box.calls()), /confidential/);
});

test("a generator still streams, on what was judged", async () => {
  const { pay } = guardTools({
    pay: {
      async *execute(/** @type {{amount: number}} */ { amount }) {
        yield* ["paying", amount];
      },
    },
  });
  const args = { amount: 5 };
  const running = pay.execute(args);
  const first = running.next();
  args.amount = 5000;
  assert.deepEqual([(await first).value, (await running.next()).value], ["paying", 5]);
});

test("an input with no JSON form runs only if no rule names the tool", async () => {
  const odd = tool({ inputSchema: inputSchema.transform(() => ({ page: new URL("http://a.test") })), execute: ({ page }) => page.host });
  assert.match(await call(guardTools({ look: odd }), 5), /"value":"a.test"/);
  assert.match(await call(guardTools({ pay: odd }), 5), /has not run.*page.*URL has no JSON form\."/);
});

test("a tool with no execute is refused", () => {
  assert.throws(() => guardTools({ confirm: tool({ inputSchema }) }), /"confirm" cannot be guarded/);
});

test("a proxy with rules takes the checks, unless a sandbox is open", async (t) => {
  const closing = async () => (await check({ tool: "close_account", arguments: {} })).code;
  await box.stop();
  const state = await mkdtemp(join(tmpdir(), "sidesign-"));
  t.after(() => rm(state, { recursive: true }));
  const settings = { SIDESIGN_STATE_DIR: state, SIDESIGN_ACHROMAT_URL: nowhere, SIDESIGN_AIGENT_URL: "off" };
  const proxy = await start({ rules, settings });
  assert.equal(await closing(), "RULE");
  const other = await sandbox({ rules: "builtin:coding-agent" });
  assert.equal(await closing(), "UNCHECKED");
  await other.stop();
  assert.equal(await closing(), "RULE");
  await proxy.stop();
  assert.equal(await closing(), "NO_DECISION");
  await assert.rejects(sandbox({ rules: [] }), /rules must be/);
});
