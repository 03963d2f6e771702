// The calls that wait for a decision, one at a time.

/** @import { LiveTree } from "./live.js" */
/** @import { Request } from "./types.js" */
import { Problem, get, post } from "./api.js";
import { diffView } from "./diff.js";
import { announce, attempts, button, fill, h, set, write } from "./dom.js";
import { isRecord, nameOf, number } from "./format.js";
import { icon } from "./icons.js";
import { sleep } from "./pace.js";
import { current, href } from "./route.js";
import { argumentList, spelled } from "./text.js";

/** @typedef {Request & { session: string }} Call */

/** A click that comes sooner after a call has appeared was meant for the one before it. */
const UNREAD_MS = 700;

/** @param {Call} call */
const isQuestion = (call) => call.kind !== "approval" && call.tool === "ask_parent";

/** @param {Call} call */
const isEdit = (call) =>
  call.kind === "approval" && ["write_file", "edit_file"].includes(call.tool);

/**
 * All that the call would do. Only an edit scrolls; the end of anything else is above the buttons.
 * @param {Call} call
 * @param {AbortSignal} signal
 */
async function contents(call, signal) {
  const path = `review/${call.session}/preview?request=${call.id}`;
  const preview = isEdit(call) ? await get("preview", path, signal).catch(() => null) : null;
  const box = { class: isEdit(call) ? "exact edit" : "exact", tabindex: 0, role: "group" };
  if (preview)
    return h(
      "div",
      { ...box, "aria-label": "Exact change" },
      h("p", "code", spelled(preview.path), ` is ${preview.effect}`),
      diffView(preview.hunks, { exact: true }),
    );
  const shown =
    isQuestion(call) && isRecord(call.arguments) ? call.arguments.question : call.arguments;
  return h(
    "div",
    { ...box, "aria-label": "Exact arguments" },
    argumentList(shown, { exact: true }),
  );
}

/** @param {Call} call */
function noteFor(call) {
  const forResult = isQuestion(call) ? "Your answer" : "The result, or why it failed";
  const label = call.kind === "approval" ? "Reason, if you deny" : forResult;
  return h("textarea", { rows: 1, "aria-label": label, placeholder: label });
}

/**
 * @param {Call} call
 * @param {HTMLTextAreaElement} note
 * @param {AbortSignal} signal
 * @param {(command: string, fields: object) => void} decide
 */
function card(call, note, signal, decide) {
  let isRead = false;
  /**
   * @param {string} label
   * @param {string} command
   * @param {() => object} fields
   */
  const choice = (label, command, fields) =>
    button(
      { class: command !== "deny" && "primary", "aria-disabled": "true" },
      label,
      () => isRead && decide(command, fields()),
    );
  const choices = [
    choice("Deny", "deny", () => ({ reason: note.value || undefined })),
    call.kind === "approval"
      ? choice("Approve", "approve", () => ({}))
      : choice(isQuestion(call) ? "Answer" : "Give result", "result", () => ({
          result: note.value,
        })),
  ];
  const element = h("div", {}, h("div", "decision", note, ...choices));
  void contents(call, signal).then(async (box) => {
    element.prepend(box);
    await sleep(UNREAD_MS);
    isRead = true;
    for (const choice of choices) set(choice, { "aria-disabled": false });
  });
  return element;
}

/**
 * @param {LiveTree} live
 * @param {HTMLElement} next Takes the focus after the last decision.
 */
export function approvals(live, next) {
  /** @type {Call[]} */
  let calls = [];
  /** @type {Call | undefined} It stays until it is decided or the reader moves on. */
  let shown;
  let selected = "";
  /** Whether `next` has the focus only because no call was left. */
  let isLent = false;
  /** @type {WeakMap<object, Set<number>>} Decided here, perhaps since the sessions were read. */
  const decided = new WeakMap();
  /** @type {Map<number, HTMLTextAreaElement>} What was typed outlasts a look at another call. */
  const notes = new Map();
  // It is outside the card, which goes when someone else decides first.
  const { alert, attempt } = attempts();
  const [title, place, body] = [h("h2", { tabindex: -1 }), h("span"), h("div")];
  const at = () => calls.findIndex((call) => call.id === shown?.id);
  /** @param {number} step */
  const turn = (step) => () => show(calls.at((at() + step) % calls.length));
  const pager = h(
    "div",
    "pager",
    button({ class: "quiet", "aria-label": "Previous call" }, icon("back"), turn(-1)),
    place,
    button({ class: "quiet", "aria-label": "Next call" }, icon("forward"), turn(1)),
  );
  const section = h(
    "section",
    { class: "approval", "aria-label": "Calls to decide", hidden: true },
    h("div", "spread", title, pager),
    body,
  );
  const element = h("div", "calls", alert, section);
  for (const name of ["blur", "keydown", "click"])
    next.addEventListener(name, () => (isLent = false));

  /**
   * @param {Call} call
   * @returns {(command: string, fields: object) => void}
   */
  const decide = (call) => (command, fields) =>
    void attempt(async () => {
      try {
        await post(`sessions/${call.session}/${command}`, { request: call.id, ...fields });
      } catch (error) {
        if (!(error instanceof Problem && error.status === 409)) throw error;
        throw new Error(
          `Your decision on ${call.tool} came too late, and had no effect. ${error.message}`,
        );
      }
      announce(`Decided ${call.tool}`);
      decided.set(live.history, (decided.get(live.history) ?? new Set()).add(call.id));
      notes.delete(call.id);
      update();
    });

  /** @param {Call | undefined} call */
  function show(call) {
    const hadFocus = body.contains(document.activeElement) || isLent;
    if (!call && section.contains(document.activeElement)) {
      next.focus();
      isLent = document.activeElement === next;
    }
    section.hidden = !call;
    if (call && call.id !== shown?.id) {
      const wish = call.kind === "approval" ? " asks to run " : " waits for the result of ";
      const what = isQuestion(call) ? [" asks"] : [wish, h("code", {}, call.tool)];
      fill(
        title,
        icon("paused"),
        h("a", { href: href({ session: call.session }) }, nameOf(call.session)),
        ...what,
      );
      const note = notes.get(call.id) ?? noteFor(call);
      notes.set(call.id, note);
      fill(body, card(call, note, live.signal, decide(call)));
      if (hadFocus) title.focus();
    }
    shown = call;
    pager.hidden = calls.length < 2;
    write(place, `${number(at() + 1)} of ${number(calls.length)}`);
  }

  function update() {
    calls = [...live.sessions.values()]
      .flatMap(({ id, requests }) => requests.map((request) => ({ ...request, session: id })))
      .filter((call) => !decided.get(live.history)?.has(call.id))
      .sort((a, b) => a.id - b.id);
    const { session } = current();
    const chosen =
      session === selected ? undefined : calls.find((call) => call.session === session);
    if (live.root) selected = session;
    show(chosen ?? calls[at()] ?? calls[0]);
  }
  return { element, update, count: () => calls.length, focus: () => title.focus() };
}
