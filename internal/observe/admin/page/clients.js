// The table of clients, with its filter and its order.

/** @import {Quota, Share} from "./types.js" */
import { byId, element, show, wrappable } from "./dom.js";
import { standing } from "./words.js";

/** @typedef {{name: string, shares: {quota: Quota, share: Share}[]}} Client */

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const collator = new Intl.Collator(undefined, { numeric: true });

/** @type {Quota[]} */
let quotas = [];

const [nameColumn, useColumn, firstQuotaColumn] = [0, 1, 2];

// Until a heading is clicked, whoever is spent is on top, and then whoever has used most.
const byNeed = -1;
let order = { column: byNeed, descending: true };

/** @param {Client} client */
const used = ({ shares }) => shares.reduce((sum, { share }) => sum + share.spent, 0);

/** @param {Client} client */
const isSpent = ({ shares }) => Number(shares.some(({ share }) => share.limit > 0 && share.remaining === 0));

/** @param {Quota[]} latest */
export function showClients(latest) {
  quotas = latest.filter((quota) => quota.clients?.length);
  byId("clients").hidden = quotas.length === 0;

  /** @type {Map<string, Client>} */
  const clients = new Map();
  for (const quota of quotas) {
    for (const share of quota.clients ?? []) {
      const client = clients.get(share.name) ?? { name: share.name, shares: [] };
      client.shares.push({ quota, share });
      clients.set(share.name, client);
    }
  }
  const shown = [...clients.values()].filter(matches).sort(compare);
  show("client-table",
    element("thead", {}, element("tr", {}, ...["Client", "Used", ...quotas.map((quota) => quota.route)].map(heading))),
    element("tbody", {}, ...shown.map(row)));
  show("client-count", `${shown.length} of ${clients.size} clients. What is not reserved goes to whoever asks first.`);
}

/** @param {Client} client */
function matches({ name, shares }) {
  const wanted = filter.value.trim().toLowerCase();
  const states = shares.map(({ quota, share }) => standing(quota, share.limit, share.remaining)).filter(({ tone }) => tone);
  return [name, ...states.map(({ text }) => text)].some((text) => text.toLowerCase().includes(wanted));
}

/**
 * @param {Client} a
 * @param {Client} b
 */
function compare(a, b) {
  const [x, y] = [a, b].map((client) => client.shares[order.column - firstQuotaColumn]?.share);
  const sign = order.descending ? -1 : 1;
  const byName = collator.compare(a.name, b.name);
  if (order.column === byNeed) return isSpent(b) - isSpent(a) || used(b) - used(a) || byName;
  if (order.column === useColumn) return sign * (used(a) - used(b)) || byName;
  if (order.column === nameColumn || !x || !y) return sign * byName;
  return Number(x.limit === 0) - Number(y.limit === 0) || sign * (x.remaining - y.remaining || y.spent - x.spent) || byName;
}

/**
 * @param {string} title
 * @param {number} column
 */
function heading(title, column) {
  const direction = order.descending ? "descending" : "ascending";
  return element("th", { scope: "col", "aria-sort": column === order.column ? direction : "none" },
    element("button", { type: "button", value: String(column) }, title));
}

/** @param {Client} client */
function row(client) {
  const { name, shares } = client;
  return element("tr", { "data-key": name },
    element("th", { scope: "row" }, ...wrappable(name)),
    element("td", {}, String(used(client))),
    ...shares.map(({ quota, share }) => {
      const { text, tone } = standing(quota, share.limit, share.remaining);
      return element("td", {},
        element("b", { class: tone }, text),
        " ",
        share.limit > 0 && element("span", { class: "quiet" }, `used ${share.spent}, reserved\u00a0${share.reserved}`));
    }));
}

function rearrange() {
  showClients(quotas);
  byId("client-table").parentElement?.scrollTo(0, 0);
}

filter.addEventListener("input", rearrange);
byId("client-table").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const column = Number(target.value);
  order = { column, descending: column === order.column && !order.descending };
  rearrange();
});
