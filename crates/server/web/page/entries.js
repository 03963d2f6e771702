// Envelopes, and the items of a transcript. An item of any shape but the built-in agents' is shown as JSON.

/** @import { Child } from "./dom.js" */
/** @import { Entry, Envelope, Outcome } from "./types.js" */
import { diffView, hunkOf } from "./diff.js";
import { h } from "./dom.js";
import {
  count,
  gist,
  isRecord,
  moment,
  nameOf,
  sentence,
  titleOf,
  tryParse,
  words,
} from "./format.js";
import { icon } from "./icons.js";
import { href } from "./route.js";
import { answer, argumentList, passage } from "./text.js";

/** The calls and results on the page that lack each other, by the call's id. */
export class Unpaired {
  /** @type {Map<string, HTMLElement>} */
  calls = new Map();
  /** @type {Map<string, { element: HTMLElement, text: string, failed: boolean }>} */
  results = new Map();

  /**
   * Takes in those of the entries just before these.
   * @param {Unpaired} earlier
   */
  joinEarlier(earlier) {
    for (const [id, call] of earlier.calls) {
      const result = this.results.get(id);
      if (result) addResult(call, result.text, result.failed);
      else if (!this.calls.has(id)) this.calls.set(id, call);
      result?.element.remove();
    }
    this.results = earlier.results;
  }
}

/** The arguments that say most about a call, best first. */
const HEADLINES = [
  "command",
  "pattern",
  "path",
  "name",
  "child",
  "to",
  "question",
  "note",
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
 * A list's task and its items are JSON, which is put in words.
 * @param {string} kind
 * @param {string} text
 */
function messageView(kind, text) {
  const list = kind === "user" && text.includes('"retry":') ? tryParse(text) : null;
  if (!isRecord(list) || !Array.isArray(list.items))
    return passage(kind === "task" ? titleOf(text) : text);
  return passage(
    `${count(list.items.length, "item")}${list.again || list.retry ? " again" : ""}:\n${list.items.join("\n")}`,
  );
}

/**
 * @param {Envelope} envelope
 * @param {Child} aside
 */
export function envelopeView({ kind, from, text, outcome }, aside = null) {
  const sender = from && h("a", { href: href({ session: from }) }, nameOf(from));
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
    outcome?.output ? answer(outcome.output) : text ? messageView(kind, text) : null,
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
  const value = tryParse(written);
  const named = isRecord(value) ? value : {};
  const best = HEADLINES.map((key) => named[key]).find(Boolean) ?? Object.values(named)[0] ?? "";
  return fold(name, typeof best === "string" ? best : JSON.stringify(best), () => {
    const { old, new: fresh, diff, ...others } = named;
    const patch = typeof old === "string" && typeof fresh === "string" ? hunkOf(old, fresh) : diff;
    if (!name.endsWith("_file") || typeof patch !== "string")
      return argumentList(value, { exact: false });
    return h("div", {}, argumentList(others, { exact: false }), diffView(patch, { exact: false }));
  });
}

/**
 * One thing that a Python script did.
 * @param {Record<string, unknown>} note Its one key says what.
 */
function scriptView(note) {
  const [what = "", facts] = Object.entries(note)[0] ?? [];
  const { op, json, until, error, ...others } = isRecord(facts) ? facts : {};
  const { kind, name, nth } = isRecord(op) ? op : {};
  const shown = {
    ...others,
    ...(isRecord(error) ? error : {}),
    ...(typeof json === "string" ? { value: tryParse(json) } : {}),
    ...(typeof until === "number" ? { until: moment(until) } : {}),
  };
  // An operation that the script did not name has a digest for a name.
  const headline = [nth === undefined && name, others.child, others.text, others.note].find(
    (it) => typeof it === "string",
  );
  const title = kind === "step" ? `step ${what}` : words(what);
  return fold(
    title,
    headline ?? "",
    () => Object.keys(shown).length > 0 && argumentList(shown, { exact: false }),
  );
}

/**
 * @param {HTMLElement} call
 * @param {string} text
 * @param {boolean} failed
 */
function addResult(call, text, failed) {
  const mark = failed ? h("span", "state", icon("failed"), "error") : icon("completed");
  call.querySelector("summary")?.append(mark);
  call.querySelector(".inside")?.append(h("div", "result", passage(text || "(nothing)", "code")));
}

/**
 * Puts a result with its call, or returns it if the call is on another page.
 * @param {Unpaired} open
 * @param {string} id
 * @param {string} text
 * @param {boolean} failed
 */
function resultView(open, id, text, failed) {
  const call = open.calls.get(id);
  const element = call ?? fold("result", text, () => null);
  open.calls.delete(id);
  if (!call) open.results.set(id, { element, text, failed });
  addResult(element, text, failed);
  return call ? null : element;
}

/** @param {unknown} value */
const json = (value) => passage(JSON.stringify(value, null, 2), "code");

/**
 * @param {unknown} block
 * @param {Unpaired} open
 */
function blockView(block, open) {
  if (!isRecord(block) || Object.keys(block).length !== 1) return json(block);
  const { text, call, opaque } = block;
  if (typeof text === "string") return text.trim() ? answer(text) : null;
  if (isRecord(opaque))
    return fold("provider block", String(opaque.api), () => passage(String(opaque.data), "code"));
  if (!isRecord(call) || typeof call.name !== "string" || typeof call.arguments !== "string")
    return json(block);
  const element = callView(call.name, call.arguments);
  open.calls.set(String(call.id), element);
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
const SIDE_KEYS = ["prompt_tokens", "before_check", "retry_reason", "native", "acp"];

/**
 * @param {Entry} entry
 * @param {Unpaired} open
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
  const { assistant, result, reminder, summary, script } = isBuiltIn ? item : {};
  if (Array.isArray(assistant))
    return h("article", "reply", ...assistant.map((block) => blockView(block, open)));
  if (isRecord(result) && typeof result.text === "string")
    return resultView(open, String(result.call), result.text, result.is_error === true);
  if (isRecord(script)) return scriptView(script);
  if (typeof reminder === "string") return note("Note", reminder);
  if (isRecord(summary) && typeof summary.text === "string")
    return note("Summary of the above", summary.text);
  return h("article", "reply", typeof item === "string" ? passage(item) : json(item));
}
