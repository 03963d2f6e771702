// Envelopes, and the items of a transcript. An item of any shape but the built-in agents' is shown as JSON.

/** @import { Child } from "./dom.js" */
/** @import { Entry, Envelope, Outcome } from "./types.js" */
import { h } from "./dom.js";
import { gist, isRecord, nameOf, parse, sentence, words } from "./format.js";
import { icon } from "./icons.js";
import { href } from "./route.js";
import { argumentList, passage } from "./text.js";

/** @typedef {Map<string, HTMLElement>} OpenCalls The calls on the page that have no result yet, by id. */

/** The arguments that say most about a call, best first. */
const HEADLINES = [
  "command",
  "pattern",
  "path",
  "name",
  "child",
  "to",
  "question",
  "task",
  "children",
];

/** @param {Outcome} outcome */
export function outcomeNotes({ causes = [], review, details = {} }) {
  return [
    ...causes.map((cause) => h("div", "cause", passage(cause.message))),
    review && h("p", "hint", `Review: ${review}`),
    Object.keys(details).length > 0 && argumentList(details, { exact: false }),
  ];
}

/**
 * @param {Envelope} envelope
 * @param {Child} aside
 */
export function envelopeView({ kind, from, text, outcome }, aside = null) {
  const sender = from && h("a", { href: href({ session: from }) }, nameOf(from));
  const body = outcome?.output ?? text;
  const status = outcome && h("span", "state", icon(outcome.status), words(outcome.status));
  const what = h(
    "span",
    "what",
    kind === "user" ? "Your message" : sentence(kind),
    sender && " from ",
    sender,
  );
  return h(
    "article",
    { class: "envelope", "data-kind": kind },
    h("header", {}, what, status, aside),
    body ? passage(body) : null,
    ...(outcome ? outcomeNotes(outcome) : []),
  );
}

/**
 * @param {string} name
 * @param {string} headline
 * @param {() => Child} contents Built on first opening.
 */
function fold(name, headline, contents) {
  const inside = h("div", "inside");
  const element = h(
    "details",
    "call",
    h(
      "summary",
      {},
      icon("forward"),
      h("span", "tool", name),
      h("span", "headline", gist(headline)),
    ),
    inside,
  );
  element.addEventListener("toggle", () => inside.prepend(contents() || ""), { once: true });
  return element;
}

/**
 * @param {string} name
 * @param {string} written What the model wrote, which may not be JSON.
 */
function callView(name, written) {
  /** @type {unknown} */
  let value;
  try {
    value = parse(written);
  } catch {
    value = written;
  }
  const named = isRecord(value) ? value : {};
  const best = HEADLINES.map((key) => named[key]).find(Boolean) ?? Object.values(named)[0] ?? "";
  return fold(name, typeof best === "string" ? best : JSON.stringify(best), () =>
    argumentList(value, { exact: false }),
  );
}

/**
 * Puts a result with its call, or returns it if the call is on another page.
 * @param {OpenCalls} open
 * @param {string} id
 * @param {string} text
 * @param {boolean} failed
 */
function resultView(open, id, text, failed) {
  const call = open.get(id);
  const element = call ?? fold("result", text, () => null);
  open.delete(id);
  element
    .querySelector("summary")
    ?.append(failed ? h("span", "state", icon("failed"), "error") : icon("completed"));
  element
    .querySelector(".inside")
    ?.append(h("div", "result", passage(text || "(nothing)", "code")));
  return call ? null : element;
}

/** @param {unknown} value */
const json = (value) => passage(JSON.stringify(value, null, 2), "code");

/**
 * @param {unknown} block
 * @param {OpenCalls} open
 */
function blockView(block, open) {
  if (!isRecord(block) || Object.keys(block).length !== 1) return json(block);
  const { text, call, opaque } = block;
  if (typeof text === "string") return text.trim() ? passage(text) : null;
  if (isRecord(opaque))
    return fold("provider block", String(opaque.api), () => passage(String(opaque.data), "code"));
  if (!isRecord(call) || typeof call.name !== "string" || typeof call.arguments !== "string")
    return json(block);
  const element = callView(call.name, call.arguments);
  open.set(String(call.id), element);
  return element;
}

/**
 * @param {string} title
 * @param {string} text
 */
const note = (title, text) =>
  h(
    "article",
    { class: "envelope", "data-kind": "notice" },
    h("header", {}, h("span", "what", title)),
    passage(text),
  );

/** The keys of a built-in item that are not shown. */
const SIDE_KEYS = ["prompt_tokens", "before_check", "retry_reason", "native"];

/**
 * @param {Entry} entry
 * @param {OpenCalls} open
 * @returns {HTMLElement | null} Nothing for a result that joined its call.
 */
export function entryView(entry, open) {
  if ("envelope" in entry) {
    const { call, text = "" } = entry.envelope;
    return call ? resultView(open, call, text, true) : envelopeView(entry.envelope);
  }
  const { item } = entry;
  // A built-in item has one key that says what it is, and may have others beside that.
  const isBuiltIn =
    isRecord(item) && Object.keys(item).filter((key) => !SIDE_KEYS.includes(key)).length === 1;
  const { assistant, result, reminder, summary } = isBuiltIn ? item : {};
  if (Array.isArray(assistant))
    return h("article", "reply", ...assistant.map((block) => blockView(block, open)));
  if (isRecord(result) && typeof result.text === "string")
    return resultView(open, String(result.call), result.text, result.is_error === true);
  if (typeof reminder === "string") return note("Reminder", reminder);
  if (isRecord(summary) && typeof summary.text === "string")
    return note("Summary of the above", summary.text);
  return h("article", "reply", typeof item === "string" ? passage(item) : json(item));
}
