import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";

/**
 * POSTs the body, or GETs if there is none. Unlike fetch, it heeds no proxy variable,
 * follows no redirect, and takes a client's token from the URL.
 * @param {string} base
 * @param {string} path
 * @param {string | undefined} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<import("./types.mjs").Reply>}
 */
export function send(base, path, body, signal = AbortSignal.timeout(90_000)) {
  const url = new URL(base.replace(/\/+$/, "") + path);
  const options = body === undefined ? {} : { method: "POST", headers: { "Content-Type": "application/json" } };
  return new Promise((resolve, reject) => {
    (url.protocol === "https:" ? https : http)
      .request(url, { ...options, agent: false, signal }, (response) => {
        const { statusCode: status = 0, headers } = response;
        text(response).then((body) => resolve({ status, headers, body, json: () => JSON.parse(body) }), reject);
      })
      .on("error", reject)
      .end(body);
  });
}
