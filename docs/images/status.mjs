// Makes status.png, the manual's picture of the status page, and prints `sidesign status` for the same calls.
// Run it from the repository's root, with sidesign and chromium on the PATH and NODE_PATH naming
// a node_modules that has playwright-core:  node docs/images/status.mjs
import { execFileSync, spawn } from "node:child_process";
import { createRequire } from "node:module";

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(import.meta.url)("playwright-core"); // An import would not look in NODE_PATH.

const listen = process.env.SIDESIGN_LISTEN ?? "127.0.0.1:8642";
const admin = process.env.SIDESIGN_ADMIN_LISTEN ?? "127.0.0.1:8643";
const env = {
  PATH: process.env.PATH,
  SIDESIGN_LISTEN: listen,
  SIDESIGN_ADMIN_LISTEN: admin,
  SIDESIGN_RULES_FILE: "examples/guard/payments.toml",
};

/**
 * @param {string} path
 * @param {object} body
 */
async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const reply = await fetch(`http://${listen}${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  await reply.text();
}

async function makeCalls() {
  await post("/sandbox/rules", {
    domain: "fintech",
    tool: "dispatch_wire",
    above: { "/amount": 10000 },
    steering_directive: "A wire above 10,000 needs a second authorizer.",
  });
  const rotation = {
    domain: "devsecops",
    tool: "rotate_certificate",
    task_description: "Rotate the certificate of the staging gateway",
    arguments: { gateway: "staging" },
  };
  await post("/api/v1/recall", rotation);
  await post("/api/v1/calibrate", rotation);
  for (const amount of [900, 1250, 48000]) await post("/sidesign/check", { tool: "send_wire", arguments: { amount } });
}

async function takePicture() {
  const browser = await chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    chromiumSandbox: process.getuid?.() !== 0, // It cannot run as root.
    args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1000, height: 600 }, locale: "en-GB" });
    await page.goto(`http://${admin}/`);
    await page.locator("#stopped td").first().waitFor();
    await page.screenshot({ path: "docs/images/status.png", fullPage: true });
  } finally {
    await browser.close();
  }
}

const proxy = spawn("sidesign", ["serve", "--sandbox"], { env, stdio: "ignore" });
try {
  const status = () => execFileSync("sidesign", ["status", "--wait", "60s"], { env, encoding: "utf8" });
  // Another sidesign may have the address, and these calls must not reach a real service.
  if (!status().includes("in the sandbox")) throw new Error(`stop the sidesign at ${admin} first`);
  await makeCalls();
  await takePicture();
  console.log(status());
} finally {
  proxy.kill();
}
