// Asks sidesign whether a tool call may run. The decision is all sidesign's.

import { send } from "./send.mjs";

/** @typedef {import("./types.mjs").Decision} Decision */

class Stopped extends Error {
  /** @param {Decision} decision */
  constructor(decision) {
    super(decision.message);
    this.name = new.target.name;
    this.decision = decision;
  }
}

export class Blocked extends Stopped {}
export class Unavailable extends Stopped {}

/** @type {typeof import("./types.mjs").check} */
export async function check({ task, url, signal, ...call }) {
  const base = url || process.env.ACHROMAT_BASE_URL || "http://127.0.0.1:8642";
  if (!/^https?:\/\//.test(base) || `.${new URL(base).hostname}.`.includes(".achromat.ai.")) {
    // Achromat itself would be sent the values before any is masked.
    throw new TypeError("url or ACHROMAT_BASE_URL must be sidesign's http(s):// address");
  }
  let body;
  try {
    body = JSON.stringify({ ...call, task_description: task }, plain);
  } catch (error) {
    return uncheckable(/** @type {Error} */ (error).message);
  }
  return send(base, "/sidesign/check", body, signal).then(read, (error) => undecided(`${error.message}; is sidesign running?`));
}

/** @type {typeof import("./types.mjs").guard} */
export function guard({ context, ...options }, tool) {
  const name = options.tool ?? tool.name;
  if (!name) throw new TypeError("the function has no name, so guard needs the option tool");
  if (tool.length > 1 && !context) {
    throw new TypeError("only the first parameter is judged; if the others are a framework's context, set the option context");
  }
  return /** @this {unknown} */ async function (...args) {
    const judged = copyOf(args[0]); // The caller may change the original while the answer is on its way.
    const decision = await check({ ...options, tool: name, arguments: args[0] ?? {} });
    if (!decision.allowed) throw decision.decision === "block" ? new Blocked(decision) : new Unavailable(decision);
    args.splice(0, context ? 1 : args.length, judged);
    return await tool.apply(this, args);
  };
}

/** @param {unknown} value */
function copyOf(value) {
  try {
    return structuredClone(value);
  } catch (error) {
    throw new Blocked(uncheckable(/** @type {Error} */ (error).name));
  }
}

/**
 * @param {string} cause
 * @returns {Decision}
 */
function uncheckable(cause) {
  return { allowed: false, decision: "block", code: "UNCHECKABLE", message: `This tool call was blocked, and has not run: ${cause}.` };
}

/**
 * @param {import("./types.mjs").Reply} reply
 * @returns {Decision}
 */
function read(reply) {
  let fields;
  try {
    fields = reply.json();
  } catch {
    fields = null;
  }
  const expected = { 200: "allow", 403: "block", 503: "unavailable" }[reply.status];
  if (expected && fields?.decision === expected) return { ...fields, allowed: expected === "allow" };
  const cause = fields?.error ?? "is that sidesign's address?";
  if (reply.status === 400) throw new TypeError(cause);
  if (reply.status === 413) return uncheckable(cause);
  return undecided(`the answer was ${reply.status} and no decision (${cause})`);
}

/**
 * @param {string} cause
 * @returns {Decision}
 */
function undecided(cause) {
  const message = `This tool call could not be checked, and has not run: ${cause}`;
  return { allowed: false, decision: "unavailable", code: "NO_DECISION", message };
}

/**
 * Gives JSON the whole of a value. By itself it writes a Set as {}, NaN as null and a class without its private fields, which is less than what runs.
 * @this {Record<string, unknown>}
 * @param {string} key
 * @param {unknown} value
 * @returns {unknown}
 */
function plain(key, value) {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  const original = this[key]; // before any toJSON
  const isOpaque =
    typeof original === "object" &&
    original !== null &&
    !(Array.isArray(original) || original instanceof Date) &&
    (value !== original || Object.getPrototypeOf(Object.getPrototypeOf(original) ?? Object.prototype) !== null);
  if (isOpaque || typeof value === "function" || (typeof value === "number" && !Number.isFinite(value))) {
    throw new TypeError(`${JSON.stringify(key)} has no JSON form`);
  }
  return value;
}
