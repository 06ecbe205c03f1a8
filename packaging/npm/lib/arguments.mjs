// A call's arguments as the JSON that is judged, and as the copy on which the tool runs.

import { Place } from "./pointers.mjs";

/**
 * @typedef {object} Encoded
 * @property {string} text JSON
 * @property {unknown} copy what the text says, out of the caller's reach
 */

const privateMask = "[PLACEHOLDER_PRIVATE]";
const glimpse = 32; // This much of a text tells sidesign whether it is a statement.
const maxDepth = 64;
const maxPrivate = 64 << 10; // A whole check may have 1 MiB.

/** A call cannot be shown to sidesign as it would run. The message is the cause. */
export class Uncheckable extends Error {
  /**
   * @param {string} fault
   * @param {string} [advice] for a caller that has the option private
   */
  constructor(fault, advice) {
    super(advice ? `${fault}; ${advice}` : fault);
    this.fault = fault;
  }
}

/**
 * Reads each value once, for both the text and the copy. JSON.stringify would write a Set as {}, NaN as null and a class
 * without its private fields, which is less than what runs. A private value needs no JSON form.
 * @param {unknown} args
 * @param {readonly string[]} [pointers] the private ones
 * @returns {Encoded}
 */
export function encode(args, pointers) {
  return write(args, Place.top(pointers), []);
}

/**
 * @param {unknown} value
 * @param {Place} place
 * @param {(string | number)[]} path the keys that lead to the value
 * @returns {Encoded}
 */
function write(value, place, path) {
  if (value === undefined || value === null) return { text: "null", copy: value };
  if (place.isPrivate) return writePrivate(value);
  if (typeof value === "bigint") return { text: String(value), copy: value };
  if (typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return { text: JSON.stringify(value), copy: value };
  if (value instanceof Date && !Number.isNaN(value.getTime())) {
    const copy = new Date(value);
    return { text: JSON.stringify(copy), copy };
  }
  if (path.length > maxDepth) throw refusal(path, "it holds itself, or nests too deeply");

  /** @type {(key: string | number, item: unknown) => Encoded} */
  const below = (key, item) => write(item, place.below(key), [...path, key]);
  if (Array.isArray(value) || value instanceof Set) {
    const items = [...value].map((item, index) => below(index, item));
    const copies = items.map((item) => item.copy);
    return { text: `[${items.map((item) => item.text)}]`, copy: value instanceof Set ? new Set(copies) : copies };
  }
  const members = entriesOf(value, path).map(([key, item]) => ({ key, ...below(String(key), item) }));
  const texts = members.filter(({ copy }) => copy !== undefined).map(({ key, text }) => `${JSON.stringify(String(key))}:${text}`);
  const copies = members.map(({ key, copy }) => /** @type {const} */ ([key, copy]));
  return { text: `{${texts}}`, copy: value instanceof Map ? new Map(copies) : Object.fromEntries(copies) };
}

/**
 * sidesign looks at a private value before it masks it, to refuse a pointer that hides a command.
 * @param {unknown} value
 * @returns {Encoded}
 */
function writePrivate(value) {
  try {
    const { text, copy } = encode(value);
    return { text: text.length <= maxPrivate ? text : JSON.stringify(outline(copy)), copy };
  } catch (error) {
    if (!(error instanceof Uncheckable)) throw error;
    return { text: JSON.stringify(outline(value)), copy: value };
  }
}

/**
 * Keeps what could show a command: keys with no digit, and how texts and lists start.
 * @param {unknown} value
 * @param {number} depth
 * @param {Set<unknown>} seen
 * @returns {unknown}
 */
function outline(value, depth = 0, seen = new Set()) {
  if (typeof value === "string") return value.slice(0, glimpse);
  if (value instanceof Uint8Array) return String.fromCharCode(...value.subarray(0, glimpse));
  if (typeof value !== "object" || value === null || depth === maxDepth || seen.has(value)) return privateMask;
  seen.add(value);
  const below = (/** @type {unknown} */ item) => outline(item, depth + 1, seen);
  if (Array.isArray(value) || value instanceof Set) return [...value].slice(0, 1).map(below);
  const entries = value instanceof Map ? [...value] : isPlain(value) && Object.entries(value);
  if (!entries) return privateMask;
  return Object.fromEntries(entries.filter(([key]) => typeof key === "string" && !/\d/.test(key)).map(([key, item]) => [key, below(item)]));
}

/**
 * A plain object of any realm has at most one prototype.
 * @param {{}} value
 */
function isPlain(value) {
  return typeof value === "object" && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;
}

/**
 * @param {{}} value
 * @param {(string | number)[]} path
 * @returns {[unknown, unknown][]}
 */
function entriesOf(value, path) {
  if (value instanceof Map) {
    const hasPlainKeys = [...value.keys()].every((key) => ["string", "number", "bigint", "boolean"].includes(typeof key));
    if (!hasPlainKeys) throw refusal(path, "one of its keys is not a text or a number");
    return [...value];
  }
  if (isPlain(value)) return Object.entries(value);
  throw refusal(path, `${typeof value === "number" ? value : `this ${value.constructor?.name || "object"}`} has no JSON form`);
}

/**
 * @param {(string | number)[]} path
 * @param {string} cause
 */
function refusal([name], cause) {
  if (name === undefined) return new Uncheckable(`the arguments must be a plain object, and ${cause}`);
  return new Uncheckable(
    `the argument ${JSON.stringify(name)} cannot be sent, since ${cause}`,
    "if it does not bear on the policy, list it as private",
  );
}
