// The tables of the stopped calls and of the latest calls, with their search.

/** @import {Child} from "./dom.js" */
/** @import {Call, Status} from "./types.js" */
import { byId, element, selectedRange, show, wrappable } from "./dom.js";
import { time } from "./words.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(call: Call) => string | undefined} text
 * @property {boolean} [isName]
 * @property {(call: Call) => Child[]} [details]
 * @property {(call: Call) => boolean} [failed]
 */

/** @type {Column[]} */
const columns = [
  { title: "Time", text: (call) => time(call.time) },
  { title: "Client", text: (call) => call.client, isName: true },
  { title: "Route", text: (call) => call.title },
  { title: "Outcome", text: (call) => call.outcome, details: reasons, failed: (call) => Boolean(call.stopped) },
  { title: "Times", text: (call) => (call.repeats ? `${call.repeats + 1} times` : undefined) },
  { title: "Domain", text: (call) => call.domain, isName: true },
  { title: "Tool", text: (call) => call.tool, isName: true },
  { title: "Receipt", text: (call) => call.receipt, failed: (call) => call.receipt === "invalid" },
];

/** @param {Call} call */
function reasons({ cause, directive, rule, receipt_id }) {
  return [
    cause && element("p", {}, cause),
    directive && element("p", {}, "Directive: ", element("q", {}, directive)),
    rule && element("p", {}, `Rule: ${rule}`),
    receipt_id && element("p", {}, `Receipt: ${receipt_id}`),
  ];
}

/** @type {Record<"stopped" | "calls", Call[]>} */
const shown = { stopped: [], calls: [] };
let stoppedSince = "";

const search = /** @type {HTMLInputElement} */ (byId("call-search"));
search.addEventListener("input", draw);

// A row keeps its key while repeats fold into it.
/** @param {Call} call */
const keyOf = (call) => `${call.since ?? call.time} ${call.client} ${call.route}`;

/** @param {Status} status */
export function showCalls(status) {
  byId("call-lists").hidden = Boolean(status.calls_hidden);
  update("stopped", status.stopped_calls);
  update("calls", status.calls);
  stoppedSince = status.stopped_calls_since ? time(status.stopped_calls_since) : "";
  draw();
}

/**
 * On a busy signer a call is gone in a second, so one that someone is copying stays.
 * @param {keyof typeof shown} list
 * @param {Call[]} latest
 */
function update(list, latest) {
  const range = selectedRange();
  const rows = [...byId(list).querySelectorAll("tr")];
  const selected = new Set(rows.filter((row) => range?.intersectsNode(row)).map((row) => row.dataset.key));
  for (const call of latest) selected.delete(keyOf(call));
  shown[list] = [...latest, ...shown[list].filter((call) => selected.has(keyOf(call)))];
}

function draw() {
  const wanted = search.value.trim().toLowerCase();
  const none = wanted ? "No call of such a client or tool" : "No call";
  const stopped = drawTable("stopped", wanted);
  show("stopped-note", stopped ? `The list goes back to ${stoppedSince}.` : `${none} has been stopped since ${stoppedSince}.`);
  show("calls-note", !drawTable("calls", wanted) && (shown.calls.length ? `${none} is among the latest.` : "There has been no call yet."));
}

/**
 * Returns how many rows the table has.
 * @param {keyof typeof shown} list
 * @param {string} wanted
 */
function drawTable(list, wanted) {
  const calls = shown[list].filter(({ client = "", tool = "" }) => [client, tool].some((name) => name.toLowerCase().includes(wanted)));
  const used = columns.filter(({ text }) => shown[list].some(text));
  show(`${list}-table`,
    calls.length && element("thead", {}, element("tr", {}, ...used.map(({ title }) => element("th", { scope: "col", "data-key": title }, title)))),
    calls.length && element("tbody", {}, ...calls.map((call) => row(call, used))));
  return calls.length;
}

/**
 * @param {Call} call
 * @param {Column[]} used
 */
function row(call, used) {
  return element("tr", { "data-key": keyOf(call), class: call.stopped ? "stopped" : "" },
    ...used.map(({ title, text, isName, details, failed }) => element("td", { "data-key": title, class: failed?.(call) ? "failing" : "" },
      ...(isName ? wrappable(text(call) ?? "") : [text(call)]), ...(details?.(call) ?? []))));
}
