// Which sidesign a check goes to.

/** @type {Set<{url: string}>} The open sandboxes. `process.env` leads to the newest, and no proxy comes first. */
export const sandboxes = new Set();

/** @type {Set<{url: string}>} The running proxies that were started with rules, oldest first. */
export const proxiesWithRules = new Set();

/** @param {string} [url] */
export function address(url) {
  const proxy = sandboxes.size === 0 ? [...proxiesWithRules].at(-1) : undefined;
  const base = url || proxy?.url || process.env.ACHROMAT_BASE_URL || "http://127.0.0.1:8642";
  if (!/^https?:\/\//.test(base) || `.${new URL(base).hostname}.`.includes(".achromat.ai.")) {
    // Achromat itself would be sent the values before any is masked.
    throw new TypeError("url or ACHROMAT_BASE_URL must be sidesign's http(s):// address");
  }
  return base;
}
