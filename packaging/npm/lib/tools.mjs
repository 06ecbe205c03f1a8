// The guard for the AI SDK's tool set.

import { encode, Uncheckable } from "./arguments.mjs";
import { ask, askByName, errorFor, streams, uncheckable, undecided } from "./guard.mjs";

/** @typedef {import("./types.mjs").Decision} Decision */
/** @typedef {(input: unknown, options?: {abortSignal?: AbortSignal}) => unknown} Execute */
/** @typedef {{execute?: Execute, outputSchema?: unknown, toModelOutput?: unknown}} Tool */

/**
 * @param {Record<string, Tool>} tools
 * @param {{url?: string}} [options]
 */
export function guardTools(tools, { url } = {}) {
  if (Array.isArray(tools)) throw new TypeError("guardTools takes a tool set, which is an object of tools by name");
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, { ...tool, execute: guarded(name, tool, url) }]));
}

/**
 * @param {string} name
 * @param {Tool} tool
 * @param {string} [url]
 * @returns {Execute}
 */
function guarded(name, tool, url) {
  const execute = tool.execute;
  if (typeof execute !== "function") {
    const wayOut = "to use it unguarded, write { ...guardTools(others), thatTool }";
    throw new TypeError(`the tool ${JSON.stringify(name)} cannot be guarded, since it has no execute; ${wayOut}`);
  }

  /** @type {(...call: Parameters<Execute>) => Promise<unknown>} */
  async function run(input, options) {
    const { decision, judged } = await judge(name, input, url).catch((error) => refused(name, error));
    options?.abortSignal?.throwIfAborted();
    if (decision.allowed) return execute?.call(tool, judged, options);
    // A message would not fit the shape that such a tool's output is read by. The model gets an error's text too.
    if (tool.outputSchema || tool.toModelOutput) throw errorFor(decision);
    return decision.message;
  }

  if (streams(execute)) {
    return async function* (input, options) {
      const result = await run(input, options);
      yield* isStream(result) ? result : [result];
    };
  }
  return async (input, options) => {
    const result = await run(input, options);
    return isStream(result) ? await lastOf(result) : result;
  };
}

/**
 * @param {string} tool
 * @param {unknown} input
 * @param {string} [url]
 * @returns {Promise<{decision: Decision, judged?: unknown}>} the decision, and what the tool may run on
 */
async function judge(tool, input, url) {
  try {
    const { text, copy } = encode(input);
    if (!text.startsWith("{")) throw new Uncheckable("its input is not an object");
    return { decision: await ask({ tool, url }, text), judged: copy };
  } catch (error) {
    if (!(error instanceof Uncheckable)) throw error;
    // A schema may turn the model's JSON into anything, which matters only if a rule names the tool.
    const decision = await askByName(tool, url);
    return { decision: decision.code === "UNCHECKABLE" ? uncheckable(error.fault) : decision, judged: input };
  }
}

/**
 * A refused check stops the call too, with a warning, since a model may not pass it on.
 * @param {string} tool
 * @param {Error} error
 */
function refused(tool, error) {
  process.emitWarning(`sidesign cannot check the tool ${JSON.stringify(tool)}: ${error.message}`);
  return { decision: undecided(error.message), judged: undefined };
}

/**
 * @param {unknown} value
 * @returns {value is AsyncIterable<unknown>}
 */
function isStream(value) {
  return Symbol.asyncIterator in Object(value);
}

/**
 * The AI SDK takes a stream's last value for the tool's result.
 * @param {AsyncIterable<unknown>} stream
 */
async function lastOf(stream) {
  let last;
  for await (last of stream);
  return last;
}
