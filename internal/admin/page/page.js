const pollInterval = 2000;
const pollTimeout = 4000;

const summary = document.getElementById("summary");
const unreachable = document.getElementById("unreachable");

const stateTones = { confirmed: "good", absent: "", limited: "bad", revoked: "bad" };

const stores = {
  memory: ["This process only", "", "No other replica shares these counts."],
  shared: ["Shared", "good", "Replicas share quota and cache."],
  degraded: ["Degraded", "bad", "Valkey has failed, and the log says how. This replica goes on with its own counts and cache."],
};

// Children that are strings become text nodes, so nothing in the status is ever read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const note = (text, tone = "") => element("p", `quiet ${tone}`, text);

function card(title, figure, tone, ...details) {
  return element("section", "", element("h2", "", title), element("p", `figure ${tone}`, figure), ...details);
}

function duration(seconds) {
  const parts = [[Math.floor(seconds / 3600), "h"], [Math.floor(seconds / 60) % 60, "min"], [Math.round(seconds % 60), "s"]];
  return parts.filter(([n]) => n > 0).map((part) => part.join(" ")).join(" ") || "0 s";
}

function keyCard(title, key, ...details) {
  if (!key) return card(title, "Off", "");
  const state = key.state[0].toUpperCase() + key.state.slice(1);
  return card(title, state, stateTones[key.state] ?? "warn",
    key.cause && element("p", "", key.cause),
    key.state === "absent" && note("None has been needed yet."),
    key.retry_at && note(`Next try: ${new Date(key.retry_at).toLocaleString()}`),
    ...details,
    key.url && note(key.url));
}

function identityCard(title, identity) {
  if (!identity) return keyCard(title);
  const offset = identity.clock_offset_seconds;
  const clock = offset === 0 ? "none" : `the service is ${duration(Math.abs(offset))} ${offset > 0 ? "ahead" : "behind"}`;
  return keyCard(title, identity, element("p", "", element("code", "", identity.public_key)), note(`Clock offset: ${clock}`));
}

function cacheCard(cache) {
  if (!cache) return card("Recall cache", "Off", "");
  const lookups = cache.hits + cache.misses;
  if (lookups === 0) return card("Recall cache", "No lookups yet", "");
  // Rounded down, so that 100% means no miss at all.
  const rate = Math.floor((1000 * cache.hits) / lookups) / 10;
  return card("Recall cache", `${rate}% hits`, "", note(`${cache.hits.toLocaleString()} of ${lookups.toLocaleString()} since this process started`));
}

function storeCard(store) {
  const [figure, tone, meaning] = stores[store];
  return card("Quota store", figure, tone, note(meaning));
}

function bar({ spent, limit, reserved }) {
  const percent = (n) => `${Math.min(100, (100 * n) / Math.max(limit, 1))}%`;
  const fill = element("div", "fill");
  fill.style.width = percent(spent);
  const track = element("div", spent >= limit ? "bar full" : "bar", fill);
  if (reserved) {
    const mark = element("div", "mark");
    mark.style.left = percent(reserved);
    track.append(mark);
  }
  track.ariaHidden = "true"; // The numbers stand beside it.
  return track;
}

function clientRow(client) {
  return element("tr", "", element("th", "", client.name), element("td", "", bar(client)), element("td", "", `${client.spent} / ${client.limit}`));
}

function quotaCard(quota) {
  const clients = (quota.clients ?? []).toSorted((a, b) => b.spent - a.spent);
  return card(`Hourly ${quota.route} quota`, `${quota.spent} of ${quota.limit}`, "",
    bar(quota),
    note(`Resets in ${duration(quota.resets_in_seconds)}`),
    quota.paused_for_seconds && note(`Paused by the service for ${duration(quota.paused_for_seconds)}`, "bad"),
    clients.length && element("table", "", ...clients.map(clientRow)),
    clients[0]?.reserved && note(`The mark is each client's reserved part: ${clients[0].reserved}.`));
}

function notices(status) {
  return [
    status.draining && "The proxy is shutting down.",
    ...Object.entries(status.reload_errors ?? {}).map(([what, cause]) => `Not reloaded, so the old content is still in use (${what}): ${cause}`),
    status.budget_exhausted && `Recalls turned down because the key had had its lessons for the day: ${status.budget_exhausted} since this process started.`,
  ].filter(Boolean).map((text) => element("p", "notice", text));
}

// What has not changed stays in place, and so stays selected while someone copies it.
function show(id, nodes) {
  const parent = document.getElementById(id);
  const wanted = nodes.filter(Boolean);
  if (wanted.length !== parent.children.length) return parent.replaceChildren(...wanted);
  wanted.forEach((node, i) => {
    if (!node.isEqualNode(parent.children[i])) parent.children[i].replaceWith(node);
  });
}

function render(status) {
  summary.textContent =
    [status.version, status.listen, status.ready ? "ready" : "not ready", status.sandbox && "sandbox"].filter(Boolean).join(" · ");
  show("notices", notices(status));
  show("facts", [
    identityCard("Achromat identity", status.achromat),
    status.achromat?.next && identityCard("Next Achromat identity", status.achromat.next),
    keyCard("AIgent Sphere key", status.aigent),
    status.store && cacheCard(status.cache),
    status.store && storeCard(status.store),
  ]);
  show("quotas", (status.quotas ?? []).map(quotaCard));
}

async function fetchStatus() {
  const reply = await fetch("status", { signal: AbortSignal.timeout(pollTimeout) });
  if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
  return reply.json();
}

let lastSeen;
for (;;) {
  try {
    render(await fetchStatus());
    lastSeen = new Date();
    unreachable.hidden = true;
  } catch (error) {
    const stale = lastSeen ? ` What follows is from ${lastSeen.toLocaleTimeString()}.` : "";
    const text = `The proxy does not answer (${error.message}). Still trying.${stale}`;
    if (unreachable.textContent !== text) unreachable.textContent = text; // A screen reader announces each change.
    unreachable.hidden = false;
    summary.textContent = "unreachable";
  }
  await new Promise((resolve) => setTimeout(resolve, pollInterval));
}
