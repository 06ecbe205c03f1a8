// The shape of /status, as far as the page reads it. The browser never loads this file.

/** @typedef {{level: string, summary: string, cause?: string, advice?: string, at?: string, until?: string}} Finding */

/**
 * @typedef {object} Key
 * @property {string} state
 * @property {string} [cause]
 * @property {string} [public_key]
 * @property {number} [clock_offset_seconds]
 * @property {Key} [next]
 */

/** @typedef {Key & {name: string, title: string, url: string, health: Finding, ssh_agent?: boolean, unused?: boolean}} Service */

/** @typedef {{name: string, spent: number, reserved: number, limit: number, remaining: number}} Share */

/**
 * @typedef {object} Quota
 * @property {string} route
 * @property {number} limit
 * @property {number} spent
 * @property {string} resets_at
 * @property {number} resets_in_seconds
 * @property {number} [paused_for_seconds]
 * @property {boolean} [since_start]
 * @property {Share[]} [clients]
 */

/**
 * @typedef {object} Call
 * @property {string} time
 * @property {string} [since]
 * @property {number} [repeats]
 * @property {string} title
 * @property {boolean} [stopped]
 * @property {string} [client]
 * @property {string} route
 * @property {string} [domain]
 * @property {string} [tool]
 * @property {string} outcome
 * @property {string} [receipt]
 * @property {string} [receipt_id]
 * @property {string} [rule]
 * @property {string} [cause]
 * @property {string} [directive]
 */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} listen
 * @property {boolean} sandbox
 * @property {Service[] | null} services
 * @property {Finding[]} [findings]
 * @property {Quota[]} [quotas]
 * @property {Call[]} calls
 * @property {boolean} [calls_hidden]
 * @property {Call[]} stopped_calls
 * @property {string} [stopped_calls_since]
 * @property {{not_after: string}} [tls]
 * @property {string} [store]
 * @property {number} [budget_exhausted]
 * @property {{hits: number, misses: number}} [cache]
 * @property {{url: string, state: string}} [signer]
 * @property {{issuer: string, audience: string, keys: number, fetched_at?: string}} [issuer]
 * @property {{writable: boolean, records: number, queued: number, lost: number}} [audit]
 */

export {};
