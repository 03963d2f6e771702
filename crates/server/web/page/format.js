/** @import { Session, Status, Usage } from "./types.js" */

/** @type {Status[]} In the order in which they are summed up. */
export const STATUSES = [
  "completed",
  "running",
  "finalizing",
  "waiting",
  "queued",
  "paused",
  "failed",
  "timed_out",
  "cancelled",
];

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const time = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** @param {Status} status */
export const isFinished = (status) =>
  ["completed", "failed", "cancelled", "timed_out"].includes(status);

/** @param {string} word */
export const words = (word) => word.replaceAll("_", " ");

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {Map<string, string>} The open tree's names as they were asked for, by session. */
export const labels = new Map();

/** @param {string} id */
export const nameOf = (id) => labels.get(id) ?? id.slice(id.lastIndexOf(".") + 1);

const LIST_TASK = "For each item: ";

/**
 * A root's task in words. A list's is JSON, and a chat's is a mark.
 * @param {string} task
 */
export function titleOf(task) {
  if (task === "<homing:opening/>") return "A chat";
  const recipe = task.startsWith(LIST_TASK) ? tryParse(task.slice(LIST_TASK.length)) : null;
  if (!isRecord(recipe)) return task;
  return (
    LIST_TASK + (Array.isArray(recipe.command) ? recipe.command.join(" ") : String(recipe.task))
  );
}

/** @type {number | null} */
let stoppedAt = null;

/**
 * While the server is silent, nobody knows that anything is still running.
 * @param {boolean} stopped
 */
export function stopClocks(stopped) {
  stoppedAt = stopped ? (stoppedAt ?? Date.now()) : null;
}

export const now = () => stoppedAt ?? Date.now();

/** @param {number} n */
export const number = (n) => whole.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} at */
export const clock = (at) => time.format(at);

/** @param {number} at */
export const moment = (at) =>
  day.format(at) === day.format(now()) ? clock(at) : `${day.format(at)}, ${clock(at)}`;

/**
 * One of the server's sentences, with its times in the reader's zone.
 * @param {string} text
 */
export const localised = (text) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]{8,}Z/g, (stamp) => {
    const at = Date.parse(stamp);
    return Number.isNaN(at) ? stamp : moment(at);
  });

/** A terminal's codes for colour and movement. */
const TERMINAL_CODES = new RegExp(`${String.fromCharCode(27)}\\[[0-9;?]*[A-Za-z]`, "g");

/** @param {string} text */
export const uncoloured = (text) => text.replace(TERMINAL_CODES, "");

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, millis) / 1000;
  /** @type {(unit: number, big: string, part: number, small: string) => string} */
  const pair = (unit, big, part, small) =>
    `${Math.floor(seconds / unit)}${big} ${String(Math.floor((seconds % unit) / part)).padStart(2, "0")}${small}`;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  if (seconds < 60) return `${Math.max(10, Math.floor(seconds))}s`;
  if (seconds < 3600) return pair(60, "m", 1, "s");
  return seconds < 86400 ? pair(3600, "h", 60, "m") : pair(86400, "d", 3600, "h");
}

/**
 * How long the current assignment took, or has taken so far.
 * @param {Session} session
 */
export const elapsed = (session) =>
  duration((isFinished(session.status) ? session.changed : now()) - session.assigned);

/** @param {number} at */
export function ago(at) {
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h ago` : day.format(at);
}

/** @param {Usage} usage */
export function tokens(usage) {
  const total = usage.input_tokens + usage.output_tokens;
  return total ? compact.format(total).replace("K", "k") : "–";
}

/** @param {Usage} usage */
export const tokensInFull = (usage) =>
  `${number(usage.input_tokens)} in (${number(usage.cached_tokens)} cached), ${number(usage.output_tokens)} out`;

/**
 * An unknown price is never shown as zero.
 * @param {Usage} usage
 */
export function cost({ cost_usd }) {
  if (!cost_usd) return "–";
  return cost_usd < 0.005 ? "<$0.01" : dollars.format(cost_usd);
}

/**
 * The start of a text, on one line.
 * @param {string} text
 */
export const gist = (text) => uncoloured(text.slice(0, 400)).replace(/\s+/g, " ").trim();

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isRecord = (value) =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/**
 * Parses JSON. Where the browser can, a number too long for a double keeps its digits for display.
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  const { rawJSON } = /** @type {{ rawJSON?: (source: string) => unknown }} */ (JSON);
  if (!rawJSON || !/(?<![.\d])\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const keep = (_, value, context) =>
    context && Number.isInteger(value) && !Number.isSafeInteger(value)
      ? rawJSON(context.source)
      : value;
  return JSON.parse(text, keep);
}

/**
 * The value of a text that may not be JSON, or else the text.
 * @param {string} text
 */
export function tryParse(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/**
 * A cause on one line. A program mostly prints what matters last.
 * @param {string} text
 */
export function causeOf(text) {
  const [first = "", ...rest] = text.trim().split("\n");
  return [first, ...rest.slice(-1)].map(gist).join(" … ");
}
