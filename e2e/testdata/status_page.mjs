// Uses the status page in Chromium, as its Go test has set things up, and fails at the first surprise.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

/** @typedef {"Chromium" | "Screenshots" | "Stage" | "Alone" | "AlonePage" | "StrainedPage" | "Crowded" | "CrowdedPage" | "Call"} Field */
/** @type {Record<Field, string> & {Tokens: string[]}} */
const setup = JSON.parse(process.argv[2]);

const wide = { width: 1200, height: 900 };
const phone = { width: 360, height: 700 };

const browser = await chromium.launch({
  executablePath: setup.Chromium,
  chromiumSandbox: process.getuid?.() !== 0, // It cannot run as root.
  args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: wide });
page.setDefaultTimeout(60_000);

/** @type {string[]} */
const errors = [];
page.on("pageerror", (error) => errors.push(error.message));
page.on("console", (message) => message.text().includes("Content Security Policy") && errors.push(message.text()));

/**
 * @param {string} url
 * @param {{route?: string, client?: number, tool?: string}} [options]
 */
async function call(url, { route = "recall", client, tool = "send_wire" } = {}) {
  const headers = { "Content-Type": "application/json", ...(client === undefined ? {} : { "Sidesign-Token": setup.Tokens[client] }) };
  const reply = await fetch(`${url}/api/v1/${route}`, { method: "POST", headers, body: JSON.stringify({ ...JSON.parse(setup.Call), tool }) });
  await reply.text();
}

/** @param {string} fault */
const stage = (fault) => fetch(`${setup.Stage}/${fault}`, { method: "POST" });

/**
 * @param {string} where
 * @param {string | RegExp} text
 */
const see = (where, text) => page.locator(where).filter({ hasText: text }).first().waitFor();

/** Runs in the page, and returns the words of the tables' headings and names that lie on two lines. */
function brokenWords() {
  const cells = document.querySelectorAll("th, th button, td");
  return [...cells].flatMap((cell) => [...cell.childNodes]).flatMap((node) =>
    [...(node.nodeValue ?? "").matchAll(/[a-z]+/gi)].filter((word) => {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      return new Set([...range.getClientRects()].map(({ top }) => top)).size > 1;
    }).map(String));
}

/**
 * Takes screenshots in both sizes and both themes, and ends at phone width.
 * @param {string} name
 */
async function look(name) {
  for (const [size, viewport] of Object.entries({ wide, phone })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${setup.Screenshots}/${name}-${size}-${colorScheme}.png`, fullPage: true });
    }
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width, `${name} is wider than a ${size} screen`);
    assert.deepEqual(await page.evaluate(brokenWords), [], `${name} breaks words on a ${size} screen`);
  }
}

const names = () => page.locator("#client-table tbody th").allTextContents();
const selection = () => page.evaluate(() => String(getSelection()));
const scrolls = () => page.evaluate(() => [scrollY, document.querySelector("#clients .scroller")?.scrollTop]);

async function oneAgentSeesAnOutageAndItsEnd() {
  await page.goto(`${setup.Stage.replace("127.0.0.1", "localhost")}/link`);
  await page.getByRole("link").click();
  await see("#health", "Achromat is working");
  assert.doesNotMatch(await page.locator("body").innerText(), /store|Valkey|absent|unknown|AIgent|cache|Filter|Audit|Signer/i);
  await see("#quotas", "since this process started");
  await see("#stopped", /No call has been stopped since \d/);

  const markup = "<img src=x onerror=alert(1)>";
  await call(setup.Alone, { route: "calibrate" });
  await call(setup.Alone, { tool: markup });
  await stage("fail");
  await call(setup.Alone);
  await see("#health", /Achromat is failing.*HTTP 502 UPSTREAM_UNAVAILABLE.*What to do/);
  assert.match(await page.title(), /Achromat is failing/);
  await see("#calls tr", /calibrate.*BLOCK.*fintech.*send_wire/);
  await see("#calls td", markup);
  assert.equal(await page.locator("img").count(), 0);
  assert.deepEqual(await page.locator("#calls").getByRole("columnheader").allTextContents(), ["Time", "Route", "Outcome", "Domain", "Tool", "Receipt"]);
  assert.doesNotMatch(await page.content(), /supplier|UNVERIFIED/);
  await see("#health", /Last success: \d/);
  await look("outage");

  for (let n = 0; n < 60; n++) await call(setup.Alone);
  await see("#calls tr", /recall.*miss.*60 times/);
  await fetch(`${setup.Alone}/sandbox/rules`, {
    method: "POST",
    body: JSON.stringify({ domain: "fintech", tool: "pay", steering_directive: `Ask first. ${markup}`, above: { "/amount": 1 } }),
  });
  const check = { ...JSON.parse(setup.Call), tool: "pay", arguments: { amount: 2 } };
  await fetch(`${setup.Alone}/sidesign/check`, { method: "POST", body: JSON.stringify(check) });
  for (let n = 0; n < 55; n++) await call(setup.Alone, { tool: `mcp__payments__reconcile_ledger_${n}` });
  await see("#calls td", "ledger_54");
  await see("#stopped tr", /guard check.*blocked.*policy forbids it.*Ask first. <img.*Receipt: \w+/);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.locator("#stopped tbody tr").filter({ hasText: "BLOCK" }).filter({ hasText: "send_wire" }).count(), 1);
  assert.equal(await page.locator("#stopped tbody tr").filter({ hasText: /pay(?!ments)/ }).count(), 1, "one row for one check");
  assert.equal(await page.locator("#stopped tbody tr:not(.stopped)").count(), 0);
  await look("stopped");
  await page.getByLabel("Find calls").fill("LEDGER_17");
  assert.equal(await page.locator("#calls tbody tr").count(), 1);
  await see("#stopped", "No call of such a client or tool has been stopped");

  await call(setup.Alone);
  await see("#health", "Achromat is working");
}

async function clientsSeeWhatIsReallyLeft() {
  await page.goto(setup.StrainedPage);
  await see("#health", "spent for 2 of 3 clients: agent-00, agent-01");
  await see("#clients tr", /agent-01\d+spent/);
  await see("#clients tr", /agent-0203 left/);
  await see("#quotas", /Resets at \d/);
  await look("strained");
  await page.getByLabel("Filter").fill("spen");
  assert.deepEqual(await names(), ["agent-00", "agent-01"]);
  await page.getByLabel("Filter").fill("");
  await page.getByRole("button", { name: "Used" }).click();
  assert.deepEqual(await names(), ["agent-02", "agent-01", "agent-00"], "the least used is first, though it is not spent");
  await page.getByLabel("Find calls").fill("agent-01");
  assert.deepEqual(new Set(await page.locator('.calls td[data-key="Client"]').allTextContents()), new Set(["agent-01"]));
}

async function hundredsOfClientsAreFilteredAndSorted() {
  for (const client of [250, 250, 7]) await call(setup.Crowded, { client });
  await page.goto(setup.CrowdedPage);
  await see("#client-count", "300 of 300");
  await look("crowded");
  assert.deepEqual((await names()).slice(0, 3), ["agent-250", "agent-07", "agent-00"]);
  await page.getByRole("button", { name: "Client" }).click();
  await page.keyboard.press("Enter");
  await see('th[aria-sort="descending"]', "Client");
  assert.equal((await names())[0], "agent-299");
  await page.getByLabel("Filter").fill("AGENT-29");
  assert.equal((await names()).length, 11);
  await page.getByLabel("Filter").fill("");
  await page.getByRole("button", { name: "recall" }).click();
}

async function aRefreshKeepsScrollFocusAndSelection() {
  const name = page.getByRole("rowheader", { name: "agent-150" });
  await name.scrollIntoViewIfNeeded();
  await name.selectText();
  await page.getByRole("button", { name: "recall" }).evaluate((button) => button.focus({ preventScroll: true }));
  const before = await scrolls();
  assert.ok(before.every(Boolean), `the page and the table are scrolled to ${before}`);
  for (const client of [150, 150, 150]) await call(setup.Crowded, { client });
  await see("#client-table tbody tr:first-child", "agent-150");
  assert.equal(await selection(), "agent-150");
  assert.equal(await page.evaluate(() => document.activeElement?.textContent), "recall");
  assert.deepEqual(await scrolls(), before);
  assert.equal(new Set(await names()).size, 300);

  await page.getByRole("cell", { name: "agent-07" }).selectText();
  for (let n = 1; n <= 55; n++) await call(setup.Crowded, { client: n + 10, tool: `tool_${n}` });
  await see("#calls td", "tool_55");
  assert.equal(await selection(), "agent-07");
  assert.equal(await page.locator("#calls tbody tr").count(), 51, "the latest 50, and the selected one");
}

async function theStaleWarningStaysInView() {
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  await stage("kill");
  await see("#stale", /does not answer.*This page is from/);
  const box = await page.getByRole("alert").boundingBox();
  assert.ok(box && box.y >= 0 && box.y + box.height < phone.height, `the warning is at ${box?.y}`);
  await page.screenshot({ path: `${setup.Screenshots}/stale.png` });
}

try {
  await oneAgentSeesAnOutageAndItsEnd();
  await clientsSeeWhatIsReallyLeft();
  await hundredsOfClientsAreFilteredAndSorted();
  await aRefreshKeepsScrollFocusAndSelection();
  await theStaleWarningStaysInView();
  assert.deepEqual(errors, []);
} catch (error) {
  console.log((await page.locator("body").innerText()).slice(0, 1000));
  throw error;
} finally {
  await browser.close();
}
