// What can be done to a session: send, cancel and resume.

/** @import { LiveTree } from "./live.js" */
/** @import { Session } from "./types.js" */
import { post, server } from "./api.js";
import { confirm } from "./dialog.js";
import { announce, attempts, button, h, onSubmit, set } from "./dom.js";
import { count, isFinished, nameOf } from "./format.js";
import { isWithin } from "./route.js";

/**
 * By session, so that a message which is unsent or under way outlasts a look at another.
 * @type {Map<string, ReturnType<typeof newComposer>>}
 */
const composers = new Map();
server.addEventListener("signout", () => composers.clear());

/** @param {string} id */
export function composer(id) {
  const found = composers.get(id) ?? newComposer(id);
  composers.set(id, found);
  return found;
}

/** @param {string} id */
function newComposer(id) {
  const { alert, attempt } = attempts();
  const text = h("textarea", { rows: 1, required: true, "aria-label": "Message" });
  const element = h("form", "composer", alert, text, h("button", {}, "Send"));
  onSubmit(element, () =>
    attempt(async () => {
      const sent = text.value;
      await post(`sessions/${id}/send`, { text: sent });
      if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
      announce("Sent");
    }),
  );
  /** @param {Session} session */
  const update = ({ status }) =>
    set(text, {
      placeholder: `${isFinished(status) ? "Follow up with" : "Message"} ${nameOf(id)}`,
    });
  return { element, update };
}

/**
 * @param {string} id
 * @param {number} descendants How many are unfinished.
 * @param {AbortSignal} signal
 */
function confirmCancel(id, descendants, signal) {
  const also = descendants ? `, with its ${count(descendants, "unfinished descendant")}` : "";
  const words = {
    title: `Cancel ${nameOf(id)}?`,
    text: `It stops now${also}. Transcripts and edits are kept.`,
    no: "Keep going",
    yes: "Cancel session",
  };
  confirm(words, signal, () => post(`sessions/${id}/cancel`, {}));
}

/**
 * Buttons that act on a session and its descendants, each shown while it applies.
 * @param {LiveTree} live
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function controls(live, id, signal) {
  const { alert, attempt } = attempts();
  const subtree = () => [...live.sessions.values()].filter((session) => isWithin(session.id, id));
  /** @param {boolean} retry_failed */
  const lift = (retry_failed) => () =>
    attempt(() => post(`sessions/${id}/resume`, { retry_failed }));
  const resume = button("primary", "Resume", lift(false));
  const retry = button({}, "Retry failed", lift(true));
  const cancel = button({}, "Cancel", () =>
    confirmCancel(id, subtree().filter((s) => s.id !== id && !isFinished(s.status)).length, signal),
  );
  /** @param {Session} session */
  function update(session) {
    const sessions = subtree();
    resume.hidden = !sessions.some(
      ({ status, requests }) => status === "paused" && !requests.length,
    );
    retry.hidden = !sessions.some(({ status }) => status === "failed");
    cancel.hidden = isFinished(session.status);
  }
  return { element: h("div", "controls", resume, retry, cancel), alert, update };
}
