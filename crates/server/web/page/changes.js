// What a session and its descendants have changed: their edits, or their branches.

/** @import { LiveTree } from "./live.js" */
/** @import { Session } from "./types.js" */
import { get } from "./api.js";
import { diffView } from "./diff.js";
import { fill, h, write } from "./dom.js";
import { paced } from "./pace.js";
import { copyButton } from "./text.js";

/**
 * @param {LiveTree} _live
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function changes(_live, id, signal) {
  const [body, problem] = [h("div", "entries"), h("p", "problem")];
  const element = h(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": "Changes" },
    problem,
    body,
  );
  let shown = "";
  async function load() {
    const { patch, unrecorded } = await get("patch", `review/${id}/patch`, signal);
    if (shown === JSON.stringify([patch, unrecorded])) return;
    shown = JSON.stringify([patch, unrecorded]);
    fill(
      body,
      patch
        ? h("div", "answer", diffView(patch, { exact: false }), copyButton(patch))
        : h("p", "hint", "No edit is on record."),
      ...unrecorded.slice(0, 10).map((what) => h("p", "hint", `Not shown: ${what}`)),
    );
  }
  const refresh = paced(signal, load, (text) => write(problem, text));
  let known = "";
  /** @param {Session} session */
  function update({ entries, status }) {
    if (known !== `${entries} ${status}`) refresh();
    known = `${entries} ${status}`;
  }
  return { element, update };
}
