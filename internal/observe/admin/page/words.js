/** @import {Quota} from "./types.js" */

/**
 * A time of day, with its date unless that is today.
 * @param {string | Date} when
 */
export function time(when) {
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

/**
 * Whole minutes, so that the text holds still for someone who is reading or copying it.
 * @param {number} seconds
 */
export const duration = (seconds) => (seconds < 60 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`);

/**
 * What can still be spent of a quota, or of a client's share of it, and the class to show that in.
 * @param {Quota} quota
 * @param {number} limit
 * @param {number} remaining
 */
export function standing(quota, limit, remaining) {
  if (limit === 0) return { text: "not allowed", tone: "quiet" };
  if (quota.spent >= quota.limit) return { text: "spent", tone: "failing" };
  if (quota.paused_for_seconds) return { text: "paused", tone: "failing" };
  if (remaining <= 0) return { text: "spent", tone: "failing" };
  return { text: `${remaining} left`, tone: "" };
}
