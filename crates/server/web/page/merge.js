// Landing a tree's branches on the workspace's current branch.

/** @import { Replies } from "./types.js" */
import { ask } from "./api.js";
import { attempts, button, fill, h } from "./dom.js";
import { causeOf, count } from "./format.js";
import { href } from "./route.js";

/**
 * @param {Replies["merge"]} merge
 * @param {boolean} isDry
 */
function report({ branch, items }, isDry) {
  const landed = items.filter(({ result }) => result === "merged").length;
  const leftOut = items.filter(({ error }) => error);
  const rest = leftOut.length ? ` ${isDry ? "These would be" : "These were"} left out:` : "";
  return [
    h(
      "p",
      {},
      `${count(landed, "commit")} ${isDry ? "would land" : "landed"} on ${branch}.${rest}`,
    ),
    h(
      "ul",
      {},
      ...leftOut.map(({ item, session, error }) =>
        h("li", {}, h("a", { href: href({ session }) }, item), `: ${causeOf(error ?? "")}`),
      ),
    ),
  ];
}

/**
 * @param {string} id
 * @param {() => void} merged
 */
export function mergeForm(id, merged) {
  const { alert, attempt } = attempts();
  const label = "A command that each commit must pass";
  const verify = h("input", {
    "aria-label": label,
    placeholder: label,
    spellcheck: "false",
    autocapitalize: "off",
  });
  const resolve = h("input", { type: "checkbox" });
  const outcome = h("div", { role: "status" });
  /** @param {boolean} dry_run */
  const merge = (dry_run) => () =>
    attempt(async () => {
      fill(outcome);
      const request = {
        verify: verify.value.trim() || undefined,
        resolve: resolve.checked,
        dry_run,
      };
      fill(
        outcome,
        ...report(await ask("merge", `review/${id}/merge`, request).finally(merged), dry_run),
      );
    }, "Merging. It goes on if you leave this page.");
  const controls = h(
    "div",
    "decision",
    verify,
    h("label", {}, resolve, "Hand back what does not fit"),
    button({}, "Dry run", merge(true)),
    button("primary", "Merge", merge(false)),
  );
  return { element: h("div", "merge", controls, alert, outcome), controls };
}
