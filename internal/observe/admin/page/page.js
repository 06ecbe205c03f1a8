/** @import {Child} from "./dom.js" */
/** @import {Finding, Quota, Service, Status} from "./types.js" */
import { showCalls } from "./calls.js";
import { showClients } from "./clients.js";
import { byId, element, show } from "./dom.js";
import { duration, standing, time } from "./words.js";

const pollInterval = 2000;
const pollTimeout = 4000;
const sinceStart = "since this process started";

/** @param {Child[]} children */
const note = (...children) => element("p", { class: "quiet" }, ...children);

/**
 * @param {string} title
 * @param {Child[]} details
 */
const card = (title, ...details) => element("section", { "data-key": title }, element("h2", {}, title), ...details);

/**
 * @param {string} text
 * @param {string} [tone]
 */
const figure = (text, tone = "") => element("p", { class: `figure ${tone}` }, text);

/**
 * What stands between backticks is a command.
 * @param {string} text
 */
const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));

/**
 * @param {Finding} finding
 * @param {string} key
 */
function findingCard({ level, summary, cause, advice, at, until }, key) {
  const amiss = level !== "ok";
  return element("section", { class: `finding is-${level}`, "data-key": key },
    element("h2", { "aria-live": "polite" }, element("span", { class: `level ${level}` }, level), " ", summary),
    amiss && cause && element("p", {}, ...withCode(cause)),
    advice && element("p", {}, element("b", {}, "What to do: "), ...withCode(advice)),
    at && note(`Last success: ${time(at)}`),
    until && note(`Until ${time(until)}`));
}

/** @param {Quota} quota */
function quotaCard(quota) {
  const { text, tone } = standing(quota, quota.limit, quota.limit - quota.spent);
  return card(`Hourly ${quota.route} quota`,
    figure(text, tone),
    element("progress", { class: tone, max: String(quota.limit), value: String(quota.spent), "aria-hidden": "true" }),
    element("p", {}, `Used ${quota.spent} of ${quota.limit}${quota.since_start ? `, counted ${sinceStart}` : ""}`),
    note(`Resets at ${time(quota.resets_at)}, in ${duration(quota.resets_in_seconds)}`));
}

/** @param {Service} service */
function keyCard({ title, url, state, public_key, ssh_agent, clock_offset_seconds: offset, next }) {
  if (state === "" || state === "absent") return undefined;
  return card(`${title} key`,
    figure(state, state === "revoked" || state === "limited" ? "failing" : ""),
    public_key && element("p", {}, element("code", {}, public_key)),
    note(url),
    ssh_agent && note("ssh-agent holds the private key."),
    offset && note(`The service's clock is ${duration(Math.abs(offset))} ${offset > 0 ? "ahead" : "behind"}.`),
    next && note(`The next key is ${next.state}: `, element("code", {}, next.public_key), next.cause && ` (${next.cause})`));
}

/** @param {{hits: number, misses: number}} cache */
function cacheCard({ hits, misses }) {
  const lookups = hits + misses;
  // Rounded down, so that 100% means no miss at all.
  const rate = lookups ? `${Math.floor((1000 * hits) / lookups) / 10}% hits` : "no lookups yet";
  return card("Recall cache", figure(rate), note(`${hits.toLocaleString()} of ${lookups.toLocaleString()} ${sinceStart}`));
}

/**
 * Only what is in use has a card.
 * @param {Status} status
 */
function partCards({ services, tls, signer, issuer, audit, cache, store, budget_exhausted }) {
  return [
    ...(services ?? []).map(keyCard),
    tls && card("Certificate", note(`Valid until ${time(tls.not_after)}`)),
    signer && card("Signer", figure(signer.state), note(signer.url)),
    issuer && card("OIDC issuer", figure(`signing keys: ${issuer.keys}`), note(issuer.issuer), note(`Audience: ${issuer.audience}`),
      issuer.fetched_at && note(`Fetched: ${time(issuer.fetched_at)}`)),
    audit && card("Audit file", audit.writable ? figure("writable") : figure("not writable", "failing"),
      note(`${audit.records} written, ${audit.queued} waiting, ${audit.lost} lost, ${sinceStart}`)),
    cache && cacheCard(cache),
    store && store !== "memory" && card("Valkey", figure(store), note("It shares quota and cache between replicas.")),
    budget_exhausted && card("Daily lesson budget", figure(`${budget_exhausted} turned down`), note(`Recalls that found it spent, ${sinceStart}`)),
  ];
}

/** @param {Status} status */
function render(status) {
  const services = status.services ?? [];
  const findings = status.findings ?? [];
  const all = [...services.map((service) => service.health), ...findings];
  const worst = all.find(({ level }) => level === "failing") ?? all.find(({ level }) => level === "warning");
  document.title = worst ? `${worst.summary} · sidesign` : "sidesign status";
  show("about", [status.version, status.listen, status.sandbox && "sandbox"].filter(Boolean).join(" · "));
  show("health",
    ...services.filter(({ unused }) => !unused).map((service) => findingCard(service.health, service.name)),
    ...findings.map((finding) => findingCard(finding, finding.summary)));
  show("quotas", ...(status.quotas ?? []).map(quotaCard));
  showClients(status.quotas ?? []);
  showCalls(status);
  byId("calls-hidden").hidden = !status.calls_hidden;
  show("parts", ...partCards(status));
}

/** @returns {Promise<Status>} */
async function fetchStatus() {
  const reply = await fetch("status", { signal: AbortSignal.timeout(pollTimeout) });
  if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
  return reply.json();
}

// A keyboard can scroll only what it can focus.
for (const scroller of document.querySelectorAll(".scroller")) scroller.setAttribute("tabindex", "0");

/** @type {Date | undefined} */
let lastSeen;
for (;;) {
  try {
    render(await fetchStatus());
    lastSeen = new Date();
    byId("stale").hidden = true;
  } catch (error) {
    console.warn(error);
    document.title = "sidesign does not answer";
    show("stale", `sidesign does not answer. Still trying.${lastSeen ? ` This page is from ${time(lastSeen)}.` : ""}`);
    byId("stale").hidden = false;
  }
  await new Promise((resolve) => setTimeout(resolve, pollInterval));
}
