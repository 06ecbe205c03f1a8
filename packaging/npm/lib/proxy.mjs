// The life of a sidesign process, and the calls that steer a sandbox.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { proxiesWithRules, sandboxes } from "./address.mjs";
import { program } from "./program.mjs";
import { send } from "./send.mjs";

/** @type {typeof Symbol.asyncDispose} Node 18 has none. */
const asyncDispose = Symbol.asyncDispose ?? /** @type {never} */ (Symbol.for("nodejs.asyncDispose"));

/** @typedef {import("./types.mjs").Environment} Environment */

// `sidesign run` keeps a proxy for as long as its command lasts. This command reports the environment that
// leads to the proxy, then waits on a pipe from us. The system closes that pipe however we end.
const keeper = "console.log(JSON.stringify(process.env)); process.stdin.resume()";

/**
 * @param {string[]} flags
 * @param {Environment} settings the whole environment
 * @returns {Promise<import("./types.mjs").Proxy>}
 */
async function launch(flags, settings) {
  // The keeper must not load our test runner's hooks, nor the proxy get the terminal's Ctrl-C.
  const { NODE_OPTIONS, ...env } = settings;
  const child = spawn(program(), ["run", ...flags, "--", process.execPath, "-e", keeper], { env, detached: true, windowsHide: true });
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log = (log + text).slice(-4000);
  });
  const closed = once(child, "close");
  const [report] = await Promise.race([once(createInterface({ input: child.stdout }), "line"), closed]);
  if (typeof report !== "string") throw new Error(`sidesign did not start (exit code ${report}):\n${log}`);
  child.stderr.on("data", (text) => process.stderr.write(text));

  // A proxy that nobody stops does not keep our own process from ending.
  const handles = /** @type {{ref(): void, unref(): void}[]} */ (/** @type {unknown} */ ([child, ...child.stdio]));
  for (const handle of handles) handle.unref();
  const stop = async () => {
    for (const handle of handles) handle.ref();
    child.stdin.destroy();
    await closed;
  };
  const given = { ...JSON.parse(report), ...(NODE_OPTIONS && { NODE_OPTIONS }) };
  const url = given.ACHROMAT_BASE_URL;
  /** @type {import("./types.mjs").Proxy} */
  const proxy = {
    url,
    aigentUrl: given.AIGENT_BASE_URL,
    mcpUrl: `${url}/sidesign/mcp`,
    env: given,
    request: (path, body) => send(url, path, JSON.stringify(body)),
    stop,
    [asyncDispose]() {
      return this.stop();
    },
  };
  return proxy;
}

/** @type {typeof import("./types.mjs").start} */
export async function start({ rules, settings } = {}) {
  const proxy = await launch([], { ...process.env, ...settings, ...rulesSetting(rules) });
  if (rules === undefined) return proxy;
  proxiesWithRules.add(proxy);
  return {
    ...proxy,
    stop() {
      proxiesWithRules.delete(proxy);
      return proxy.stop();
    },
  };
}

/**
 * @param {import("./types.mjs").Rules} [rules]
 * @returns {Environment}
 */
function rulesSetting(rules) {
  if (rules === undefined) return {};
  const names = [rules].flat().map((file) => (file instanceof URL ? fileURLToPath(file) : file));
  if (names.length === 0 || names.some((name) => !name || name.includes(","))) {
    throw new TypeError(`rules must be a file or a list of files, with no comma in a path, and not ${JSON.stringify(rules)}`);
  }
  return { SIDESIGN_RULES_FILE: names.join(",") };
}

/** @type {typeof import("./types.mjs").sandbox} */
export async function sandbox({ rules, quotas = false, settings } = {}) {
  const own = Object.entries(process.env).filter(([name]) => !/^(SIDESIGN_|ACHROMAT_AGENT_KEY_FILE$|ACHROMAT_REF$)/.test(name));
  const flags = quotas ? ["--sandbox", "--quotas"] : ["--sandbox"];
  const proxy = await launch(flags, { ...Object.fromEntries(own), ...settings, ...rulesSetting(rules) });
  await proxy.request("/api/v1/agents/me"); // This waits for the key's registration, which would slow a test's first call.
  const restore = leadTo(proxy.env);
  sandboxes.add(proxy);

  /**
   * @param {string} name
   * @param {object} [body]
   */
  async function ask(name, body) {
    const reply = await proxy.request(`/sandbox/${name}`, body);
    if (reply.status !== 200) throw new Error(`/sandbox/${name}: ${reply.status === 400 ? reply.json().error : reply.body}`);
    return reply.json();
  }
  return {
    ...proxy,
    reset: async () => void (await ask("reset", {})),
    addLesson: async (lesson) => (await ask("lessons", lesson)).lesson_id,
    addRule: async (rule) => void (await ask("rules", rule)),
    addFault: async (route, fault, options) => void (await ask("faults", { route, fault, ...options })),
    async calls(route) {
      const { calls } = /** @type {{calls: import("./types.mjs").Call[]}} */ (await ask("calls"));
      return calls.filter((call) => route === undefined || call.route === route);
    },
    stop() {
      restore();
      sandboxes.delete(proxy);
      return proxy.stop();
    },
  };
}

/**
 * Makes our own environment the given one, so that the agent under test cannot reach a real sidesign by default.
 * @param {Environment} env
 * @returns {() => void} what takes that back
 */
function leadTo(env) {
  const before = { ...process.env };
  const changed = Object.keys({ ...before, ...env }).filter((name) => before[name] !== env[name]);
  const set = (/** @type {Environment} */ values) => {
    for (const name of changed) {
      if (values[name] === undefined) delete process.env[name];
      else process.env[name] = values[name];
    }
  };
  set(env);
  return () => set(before);
}
