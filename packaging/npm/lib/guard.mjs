// Asks sidesign whether a tool call may run. The decision is all sidesign's.

import { address } from "./address.mjs";
import { encode, Uncheckable } from "./arguments.mjs";
import { parametersOf } from "./parameters.mjs";
import { Place } from "./pointers.mjs";
import { send } from "./send.mjs";

/** @typedef {import("./types.mjs").Decision} Decision */
/** @typedef {import("./types.mjs").GuardOptions} GuardOptions */

const maxCheck = 1 << 20;

const onlyTheFirst =
  "only the first parameter is judged; move the others into it, or if they are a framework's context, set the option context";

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

/** @param {Decision} decision one that stops a call */
export function errorFor(decision) {
  return decision.decision === "block" ? new Blocked(decision) : new Unavailable(decision);
}

/**
 * The AI SDK streams a tool's results only if the call itself returns an async iterable, so such a function must stay one.
 * @param {unknown} tool
 */
export function streams(tool) {
  return Object.prototype.toString.call(tool) === "[object AsyncGeneratorFunction]";
}

/** @type {typeof import("./types.mjs").check} */
export async function check({ arguments: args, ...question }) {
  try {
    return await ask(question, encode(args, question.private).text);
  } catch (error) {
    if (error instanceof Uncheckable) return uncheckable(error.message);
    throw error;
  }
}

/**
 * @param {GuardOptions & {context?: boolean}} options
 * @param {(...args: unknown[]) => unknown} tool
 */
export function guard({ context, ...options }, tool) {
  const name = options.tool ?? tool.name;
  if (!name) throw new TypeError("the function has no name, so guard needs the option tool");
  Place.top(options.private); // A malformed pointer is a fault before the first call.
  const parameters = parametersOf(tool);
  if (parameters.takes === "several" && !context) throw new TypeError(onlyTheFirst);

  /**
   * @param {unknown[]} args
   * @returns {Promise<unknown[]>} what the tool may run on
   */
  async function admit([first, ...others]) {
    if (!context && wouldMiss(parameters, others)) throw new Blocked(uncheckable(onlyTheFirst));
    if (first === undefined && parameters.hasDefault) {
      throw new Blocked(uncheckable("the default of its first parameter cannot be judged; pass the arguments"));
    }
    const { text, copy } = encodeOrBlock(first ?? {}, options.private);
    const decision = await ask({ ...options, tool: name }, text);
    if (!decision.allowed) throw errorFor(decision);
    return [first === undefined || first === null ? first : copy, ...(context ? others : [])];
  }

  if (streams(tool)) {
    return /** @type {(this: unknown, ...args: unknown[]) => AsyncGenerator} */ (
      async function* (...args) {
        return yield* /** @type {AsyncGenerator} */ (tool.apply(this, await admit(args)));
      }
    );
  }
  return /** @type {(this: unknown, ...args: unknown[]) => Promise<unknown>} */ (
    async function (...args) {
      return await tool.apply(this, await admit(args));
    }
  );
}

/**
 * Tells whether the tool might act otherwise without the values after the first.
 * @param {import("./parameters.mjs").Parameters} parameters
 * @param {unknown[]} others
 */
function wouldMiss({ takes }, others) {
  const given = others.filter((value) => value !== undefined);
  const isFromAISDK = (/** @type {unknown} */ value) => "toolCallId" in Object(value) && "messages" in Object(value);
  return takes === "unknown" ? !given.every(isFromAISDK) : takes === "any" && given.length > 0;
}

/** @type {typeof encode} */
function encodeOrBlock(args, pointers) {
  try {
    return encode(args, pointers);
  } catch (error) {
    throw error instanceof Uncheckable ? new Blocked(uncheckable(error.message)) : error;
  }
}

/**
 * @param {GuardOptions & {signal?: AbortSignal}} question
 * @param {string} args as JSON
 * @returns {Promise<Decision>}
 */
export function ask({ task, url, signal, ...fields }, args) {
  const isForRules = fields.domain === undefined && task === undefined;
  const head = JSON.stringify(isForRules ? fields : { ...fields, task_description: task ?? "" });
  const body = `${head.slice(0, -1)},"arguments":${args}}`;
  return isForRules && Buffer.byteLength(body) > maxCheck ? askByName(fields.tool, url, signal) : post(body, url, signal);
}

/**
 * Asks about a call whose arguments cannot be sent. It may still run, if no rule names its tool.
 * @param {string | undefined} tool
 * @param {string} [url]
 * @param {AbortSignal} [signal]
 */
export function askByName(tool, url, signal) {
  return post(JSON.stringify({ tool, oversized: true }), url, signal);
}

/**
 * @param {string} body
 * @param {string} [url]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Decision>}
 */
function post(body, url, signal) {
  return send(address(url), "/sidesign/check", body, signal).then(read, (error) => undecided(`${error.message}; is sidesign running?`));
}

/**
 * @param {string} cause
 * @returns {Decision}
 */
export function uncheckable(cause) {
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
export function undecided(cause) {
  const message = `This tool call could not be checked, and has not run: ${cause}`;
  return { allowed: false, decision: "unavailable", code: "NO_DECISION", message };
}
