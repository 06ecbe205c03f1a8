// The Node module, from the installed tarball.

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { Blocked, check, guard, sandbox, start, Unavailable } from "sidesign";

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
  assert.match(JSON.stringify(await box.calls("calibrate")), /"arguments":{"to":\["a"\],"by":{"k":"1"}}/);
  for (const value of [Number.NaN, /x/, Promise.resolve(), () => 1, new (class {})(), { toJSON: () => 1 }, "x".repeat(1 << 20)]) {
    assert.equal((await check({ ...wire, arguments: { value } })).code, "UNCHECKABLE");
  }
});

test("a tool gets only what was judged", async () => {
  const wire1 = { amount: 1 };
  const paying = guard(wire, (/** @type {object[]} */ ...all) => all);
  const paid = paying(wire1, { amount: 5000 });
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
