// The Node module, from the installed tarball.

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Blocked, check, guard, sandbox, start, Unavailable } from "sidesign";
import { z } from "zod";

const box = await sandbox(); // Never stopped: it must not keep this file from ending.
const wire = { domain: "fintech", tool: "dispatch_wire", task: "Pay a supplier's invoice by wire" };

beforeEach(async () => {
  await box.reset();
  await box.addRule({ domain: "fintech", tool: "dispatch_wire", above: { "/amount": 1000 }, steering_directive: "Ask the controller" });
});

test("a tool runs only on a verified ALLOW, and gets the real values", async () => {
  /** @type {string[]} */
  const paid = [];
  const pay = guard({ ...wire, private: ["/payee"] }, (/** @type {{payee: string, amount: number}} */ { payee }) => paid.push(payee));
  assert.equal(await pay({ payee: "Acme", amount: 5 }), 1);
  await assert.rejects(pay({ payee: "Bolt", amount: 5000 }), (e) => e instanceof Blocked && e.decision.directive === "Ask the controller");
  await box.addFault("calibrate", "receipt_invalid");
  await assert.rejects(pay({ payee: "Cask", amount: 5 }), Blocked);
  await box.addFault("calibrate", "RATE_LIMITED", { retry_after: 30 });
  await assert.rejects(pay({ payee: "Dune", amount: 5 }), (e) => e instanceof Unavailable && e.decision.retry_after === 30);
  assert.deepEqual(paid, ["Acme"]);
  assert.doesNotMatch(JSON.stringify(await box.calls()), /Acme|Bolt/);
});

test("Achromat sees the whole of each value", async () => {
  assert.ok((await check({ ...wire, arguments: { to: new Set(["a"]), by: new Map([["k", 1n]]) } })).allowed);
  assert.match(JSON.stringify(await box.calls("calibrate")), /"arguments":{"to":\["a"\],"by":{"k":1}}/);
  for (const value of [Number.NaN, /x/, Promise.resolve(), () => 1, new (class {})(), { toJSON: () => 1 }, "x".repeat(1 << 20)]) {
    assert.equal((await check({ ...wire, arguments: { value } })).code, "UNCHECKABLE");
  }
});

test("a tool gets only what was judged", async () => {
  const wire1 = { amount: 1 };
  const paying = guard(wire, (/** @type {object[]} */ ...all) => all);
  const paid = paying(wire1);
  wire1.amount = 5000;
  assert.deepEqual(await paid, [{ amount: 1 }]);
  const two = (/** @type {object} */ _, /** @type {string} */ second) => second;
  assert.throws(() => guard(wire, two), /option context/);
  assert.equal(await guard({ ...wire, context: true }, two)({}, "id"), "id");
});

test("no answer is no ALLOW, and a mistake is an error", async () => {
  for (const url of ["http://127.0.0.1:1", box.aigentUrl]) {
    assert.equal((await check({ ...wire, arguments: {}, url })).decision, "unavailable");
  }
  await assert.rejects(check({ ...wire, arguments: {}, url: "https://achromat.ai" }), /sidesign's/);
  await assert.rejects(check({ ...wire, task: "Pay", arguments: {} }), /at least 3 words/);
  await assert.rejects(box.addFault("recall", "typo"), /fault: /);
  await assert.rejects(start({ settings: { SIDESIGN_SCREEN: "typo" } }), /SIDESIGN_SCREEN/);
});

test("each sandbox is its own, and gives the environment back", async () => {
  const other = await sandbox();
  assert.ok((await check({ ...wire, arguments: { amount: 5000 } })).allowed);
  const id = await other.addLesson({ domain: "fintech", tool: "pay", task_description: wire.task, compliant_arguments: { a: 1 } });
  assert.equal((await other.request(`/api/v1/feed/${id}`)).status, 200);
  await other.stop();
  assert.equal(process.env.ACHROMAT_BASE_URL, box.url);
  await assert.rejects(other.request("/api/v1/health"), /ECONNREFUSED/);
});

/** @returns {Promise<unknown>} the arguments that Achromat was last shown */
async function judged() {
  const [{ request }] = (await box.calls("calibrate")).slice(-1);
  return /** @type {{arguments: unknown}} */ (request).arguments;
}

/** @typedef {(...args: unknown[]) => unknown} Tool */

/**
 * Gives a function exactly this source, which a formatter or a linter would tidy.
 * @param {string} source
 * @returns {Tool}
 */
const compile = (source) => new Function(`return ${source}`)();

test("a function that declares a second parameter needs context", async () => {
  for (const source of [
    "(a, {dryRun} = {}) => dryRun",
    "async function pay(a = {}, {dryRun} = {}) { return dryRun }",
    "({a, b} /* ) */, // )\n o = {}) => o.dryRun",
    "({s = ')', t = `)`, u = \"\\\")\"}, o = {}) => o.dryRun",
    "({ async pay(a, o = {}) { return o.dryRun } }).pay",
  ]) {
    assert.throws(() => guard(wire, compile(source)), /option context/, source);
    assert.equal(await guard({ ...wire, context: true }, compile(source))({}, { dryRun: true }), true, source);
  }
});

test("a function that may read a second value never runs without it", async () => {
  for (const source of [
    "(...all) => 'ran'",
    "(a, ...rest) => 'ran'",
    "function (a) { return arguments.length > 1 ? 'dry' : 'ran' }",
    "((a, o = {}) => 'ran').bind(null)",
    "({a = /[)}]/}, o = {}) => 'ran'",
  ]) {
    const pay = guard(wire, compile(source));
    await assert.rejects(pay({}, { dryRun: true }), (e) => e instanceof Blocked && /option context/.test(e.message), source);
    assert.equal(await pay({}), "ran", source);
  }
  await assert.rejects(guard(wire, compile("(a = {amount: 5000}) => a"))(), /default of its first parameter/);
});

test("a function of one parameter runs where two are passed", async () => {
  for (const source of [
    "a => 'ran'",
    "async a => 'ran'",
    "() => 'ran'",
    "({a, b = [1, 2], ...c} = {},) => 'ran'",
    "function pay(a /* , b */) { return ['ran', 1].at(0, 0) }",
  ]) {
    assert.equal(await guard(wire, compile(source))({}, { id: 1 }), "ran", source);
  }
  assert.equal(await guard(wire, compile("({a = 'ran'} = {}) => a"))(), "ran");
});

test("each value is read once, at every depth", async () => {
  let reads = 0;
  const lines = [new Map([["amount", 1]])];
  const args = {
    lines,
    get amount() {
      return reads++ === 0 ? 1 : 5000;
    },
  };
  const paid = guard(wire, (/** @type {object} */ given) => given)(args);
  lines[0].set("amount", 5000);
  assert.deepEqual(await paid, { lines: [new Map([["amount", 1]])], amount: 1 });
  assert.deepEqual(await judged(), { lines: [{ amount: 1 }], amount: 1 });
});

test("a BigInt is a number with all of its digits", async () => {
  assert.equal((await check({ ...wire, arguments: { amount: 5000n } })).code, "POLICY");
  assert.ok((await check({ ...wire, arguments: { count: 2n ** 70n + 1n } })).allowed);
  assert.match((await box.request("/sandbox/calls")).body, /"count": ?1180591620717411303425\b/);
});

test("a private value needs no JSON form, wherever its pointer fits", async () => {
  const client = new (class Client {})();
  const args = { amount: 1, dbClient: client, lines: [{ on_done: () => 1, payeeName: "Acme" }] };
  const pay = guard({ ...wire, private: ["/db_client", "/lines/onDone", "/payee-name"] }, (/** @type {typeof args} */ given) => given);
  assert.equal((await pay(args)).dbClient, client);
  const mask = "[PLACEHOLDER_PRIVATE]";
  assert.deepEqual(await judged(), { amount: 1, dbClient: mask, lines: [{ on_done: mask, payeeName: mask }] });
});

test("a private value may be large, but may not hold a command", async () => {
  assert.ok((await check({ ...wire, private: ["/file"], arguments: { file: "x".repeat(2 << 20) } })).allowed);
  const shell = { ...wire, tool: "run_shell", private: ["/options"], arguments: { options: { cmd: "ls" } } };
  assert.match((await check(shell)).message, /private hides the command/);
  const long = "x".repeat(2 << 20);
  for (const options of [{ cmd: "ls", stdin: long }, { cmd: "ls", onExit() {} }, new Map([["cmd", long]])]) {
    assert.match((await check({ ...shell, arguments: { options } })).message, /private hides the command/);
  }
  for (const query of [`DROP TABLE t; -- ${long}`, ["DROP TABLE t", long], new TextEncoder().encode("DROP TABLE t")]) {
    assert.match((await check({ ...wire, private: ["/query"], arguments: { query } })).message, /private hides the command/);
  }
});

test("an error names the argument or the pointer", async () => {
  const loop = { self: {} };
  loop.self = loop;
  for (const value of [loop, [Symbol("a")], new Date(Number.NaN), new Map([[{}, 1]]), new URL("http://a.test")]) {
    assert.match((await check({ ...wire, arguments: { amount: 1, extra: value } })).message, /the argument "extra" cannot be sent/);
  }
  for (const pointer of ["memo", "/memo/", "/a, /b", "/a~b", "/desc*"]) {
    assert.throws(() => guard({ ...wire, private: [pointer] }, () => 1), /is not one/);
  }
  assert.deepEqual(await box.calls(), []);
});

test("a generator runs only on an ALLOW", async () => {
  const count = guard(wire, function* (/** @type {{amount: number}} */ { amount }) {
    yield amount;
  });
  assert.deepEqual([...(await count({ amount: 1 }))], [1]);
  await assert.rejects(count({ amount: 5000 }), Blocked);
  const stream = guard(wire, async function* (/** @type {{amount: number}} */ { amount }) {
    return /** @type {unknown} */ (yield amount);
  });
  const running = stream({ amount: 2 });
  assert.deepEqual([await running.next(), await running.next("sent")], [{ value: 2, done: false }, { value: "sent", done: true }]);
  await assert.rejects(stream({ amount: 5000 }).next(), Blocked);
});

/**
 * Has the AI SDK run a model that asks for a payment of 5 and one of 5000.
 * @param {(args: {amount: number}, options: {toolCallId: string}) => Promise<string> | AsyncIterable<string>} execute
 * @returns {Promise<unknown[]>} each call's result, or its error's name
 */
async function payThroughTheAISDK(execute) {
  const model = new MockLanguageModelV3({
    doGenerate: {
      content: [5, 5000].map((amount) => ({ type: "tool-call", toolCallId: `c${amount}`, toolName: "pay", input: JSON.stringify({ amount }) })),
      finishReason: { unified: "tool-calls", raw: undefined },
      usage: { inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 }, outputTokens: { total: 1, text: 1, reasoning: 0 } },
      warnings: [],
    },
  });
  const tools = { pay: tool({ inputSchema: z.object({ amount: z.number() }), execute }) };
  const { content } = await generateText({ model, tools, prompt: "A confidential conversation", stopWhen: stepCountIs(1) });
  return content.flatMap((part) => {
    if (part.type === "tool-error") return [/** @type {Error} */ (part.error).name];
    return part.type === "tool-result" ? [part.output] : [];
  });
}

test("the AI SDK's tools are guarded, and its conversation stays", async () => {
  const pay = (/** @type {{amount: number}} */ { amount }) => `paid ${amount}`;
  const stream = async function* (/** @type {{amount: number}} */ args) {
    yield "paying";
    yield pay(args);
  };
  for (const execute of [guard(wire, pay), guard(wire, pay.bind(null)), guard(wire, stream)]) {
    assert.deepEqual(await payThroughTheAISDK(execute), ["paid 5", "Blocked"]);
  }
  const identify = (/** @type {object} */ _, /** @type {{toolCallId: string}} */ { toolCallId }) => toolCallId;
  assert.deepEqual(await payThroughTheAISDK(guard({ ...wire, context: true }, identify)), ["c5", "Blocked"]);
  assert.doesNotMatch(JSON.stringify(await box.calls()), /confidential/);
});
