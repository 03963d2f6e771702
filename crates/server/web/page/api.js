// The HTTP API. Addresses are relative, so the page also works under a proxy's prefix.

/** @import { Replies } from "./types.js" */
import { isRecord, parse, sentence } from "./format.js";
import { RETRY_MS, sleep } from "./pace.js";

const TOKEN_KEY = "homing.token";

/**
 * The server sends a comment every 15 seconds, so a stream that is silent for this long is dead.
 */
const SILENCE_MS = 45_000;

/** A server that has not begun to answer by then may be stopped, with its port still open. */
const STALL_MS = 5000;

/** Emits `online`, `offline`, `unauthorized`, and `signout` when the user leaves in any tab. */
export const server = new EventTarget();

/** A refusal. The status is 0 if no answer came. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let token = "";
try {
  token = localStorage.getItem(TOKEN_KEY) ?? "";
} catch {
  // Storage is blocked, so the token lasts as long as the page.
}

export const hasToken = () => token !== "";

/** @param {string} value Empty to forget it. */
export function setToken(value) {
  token = value;
  try {
    if (value) localStorage.setItem(TOKEN_KEY, value);
    else localStorage.removeItem(TOKEN_KEY);
  } catch {
    // As above.
  }
}

addEventListener("storage", ({ key, newValue }) => {
  if (key !== TOKEN_KEY && key !== null) return;
  token = newValue ?? "";
  if (!token) server.dispatchEvent(new Event("signout"));
});

/**
 * Whether the server says that this is none of its tokens.
 * @param {string} value
 */
export async function isRefused(value) {
  const headers = { authorization: `Bearer ${value}` };
  return (await fetch("v1/agents", { headers }).catch(() => null))?.status === 401;
}

/** @param {string} value */
export const couldBeToken = (value) => /^[!-~]+$/.test(value);

/** @param {number} bytes */
export const randomHex = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

/**
 * @param {string} path
 * @param {RequestInit} init
 */
async function request(path, init) {
  const offered = token;
  const headers = { authorization: `Bearer ${offered}`, ...init.headers };
  // The page's own routes run git, which may take long.
  const isOwn = path.startsWith("review/");
  const stall = setTimeout(() => isOwn || server.dispatchEvent(new Event("offline")), STALL_MS);
  const response = await fetch(isOwn ? path : `v1/${path}`, { ...init, headers }).catch(() => null);
  clearTimeout(stall);
  init.signal?.throwIfAborted();
  // A proxy answers 502 or 504 for a server that is down.
  const reached = response && response.status !== 502 && response.status !== 504;
  server.dispatchEvent(new Event(reached ? "online" : "offline"));
  if (!reached) throw new Problem(0, "The server did not answer.");
  if (response.ok) return response;
  if (response.status === 401 && offered === token) server.dispatchEvent(new Event("unauthorized"));
  /** @type {unknown} */
  const body = await response.json().catch(() => null);
  const detail = isRecord(body) ? String(body.detail) : `the server answered ${response.status}`;
  throw new Problem(response.status, sentence(detail));
}

/**
 * @template {keyof Replies} K
 * @param {K} _kind Names the reply's type.
 * @param {string} path
 * @param {AbortSignal} signal
 */
export async function get(_kind, path, signal) {
  const response = await request(path, { signal });
  return /** @type {Replies[K]} */ (parse(await response.text()));
}

/**
 * @param {string} path
 * @param {object} payload
 * @param {Record<string, string>} headers
 */
const send = (path, payload, headers = {}) =>
  request(path, {
    method: "POST",
    body: JSON.stringify(payload),
    headers: { "content-type": "application/json", ...headers },
  });

/**
 * Sends a command until it is answered. Every try has the same key, so it takes effect once, and
 * nobody has to guess whether it did.
 * @param {string} path
 * @param {object} payload
 */
export async function post(path, payload) {
  const headers = { "idempotency-key": randomHex(16) };
  for (;;) {
    try {
      return await send(path, payload, headers);
    } catch (error) {
      if (!(error instanceof Problem) || error.status !== 0 || !token) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/**
 * Asks one of the page's own routes, once.
 * @template {keyof Replies} K
 * @param {K} _kind Names the reply's type.
 * @param {string} path
 * @param {object} payload
 */
export async function ask(_kind, path, payload) {
  return /** @type {Replies[K]} */ (parse(await (await send(path, payload)).text()));
}

/**
 * Reads server-sent events until the stream ends. `EventSource` cannot send a token.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(name: string, data: unknown) => void} take
 */
export async function stream(path, signal, take) {
  const { body } = await request(path, { signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const watchdog = setTimeout(() => reader.cancel().catch(() => {}), SILENCE_MS);
    const { value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (value === undefined) return;
    rest += value;
    if (!value.includes("\n")) continue;
    const messages = rest.split("\n\n");
    rest = messages.pop() ?? "";
    for (const message of messages) {
      const lines = message.split("\n");
      /** @param {string} name */
      const field = (name) =>
        lines
          .find((line) => line.startsWith(name))
          ?.slice(name.length)
          .trim();
      const data = field("data:");
      if (data) take(field("event:") ?? "message", JSON.parse(data));
    }
  }
}
