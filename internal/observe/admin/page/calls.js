// The table of the latest calls.

/** @import {Call} from "./types.js" */
import { byId, element, selectedRange, show } from "./dom.js";
import { time } from "./words.js";

/** @type {{title: string, text: (call: Call) => string | undefined, failed?: (call: Call) => boolean}[]} */
const columns = [
  { title: "Time", text: (call) => time(call.time) },
  { title: "Client", text: (call) => call.client },
  { title: "Route", text: (call) => call.title },
  { title: "Outcome", text: (call) => call.outcome, failed: (call) => Boolean(call.stopped) },
  { title: "Times", text: (call) => (call.repeats ? `${call.repeats + 1} times` : undefined) },
  { title: "Domain", text: (call) => call.domain },
  { title: "Tool", text: (call) => call.tool },
  { title: "Receipt", text: (call) => call.receipt, failed: (call) => call.receipt === "invalid" },
];

/** @type {Call[]} */
let shown = [];

const onlyStopped = /** @type {HTMLInputElement} */ (byId("only-stopped"));
onlyStopped.addEventListener("input", () => showCalls(shown));

// A row keeps its key while repeats fold into it.
/** @param {Call} call */
const keyOf = (call) => `${call.since ?? call.time} ${call.client} ${call.route}`;

/** @param {Call[]} latest */
export function showCalls(latest) {
  // On a busy signer a call is gone in a second, so one that someone is copying stays.
  const range = selectedRange();
  const rows = [...byId("call-table").querySelectorAll("tr")];
  const selected = new Set(rows.filter((row) => range?.intersectsNode(row)).map((row) => row.dataset.key));
  for (const call of latest) selected.delete(keyOf(call));
  shown = [...latest, ...shown.filter((call) => selected.has(keyOf(call)))];

  const listed = shown.filter((call) => call.stopped || !onlyStopped.checked);
  const used = columns.filter(({ text }) => shown.some(text));
  byId("calls").hidden = shown.length === 0;
  show("call-table",
    element("thead", {}, element("tr", {}, ...used.map(({ title }) => element("th", { scope: "col" }, title)))),
    element("tbody", {}, ...listed.map((call) => element("tr", { "data-key": keyOf(call), class: call.stopped ? "stopped" : "" },
      ...used.map(({ title, text, failed }) => element("td", { "data-key": title, class: failed?.(call) ? "failing" : "" }, text(call)))))));
}
