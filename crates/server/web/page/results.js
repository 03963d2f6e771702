// What became of each item or session, with the way to land the work or have it done again.

/** @import { LiveTree } from "./live.js" */
/** @import { Result } from "./types.js" */
import { ask, get } from "./api.js";
import { confirm } from "./dialog.js";
import { arrange, button, h, write } from "./dom.js";
import { causeOf, cost, gist, isFinished, words } from "./format.js";
import { icon } from "./icons.js";
import { mergeForm } from "./merge.js";
import { paced } from "./pace.js";
import { href } from "./route.js";

const PAGE = 200;
const COLUMNS = { item: "Item", state: "State", changes: "Changes", cost: "Cost", said: "Result" };

/** @param {Result} result */
function changesOf({ session, details, branch, branch_state }) {
  const stat = details?.diffstat
    ?.replace(" changed", "")
    .replace(/, (\d+) \w+\(([+-])\)/g, " $2$1");
  if (!session || !stat) return [];
  if (!branch_state) return [stat];
  const address = href({ session, tab: "changes" });
  return [h("a", { href: address, title: branch }, stat), ` · ${branch_state}`];
}

/**
 * @param {Result} result
 * @param {((result: Result) => void) | null} redo
 */
function rowOf(result, redo) {
  const { item, session, status, error, output } = result;
  const hasEnded = status && isFinished(status);
  const canRedo = hasEnded && redo;
  const [firstLine = ""] = (output ?? "").trim().split("\n");
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, session ? h("a", { href: href({ session }) }, item) : item),
    h("td", "standing", status && h("span", "state", icon(status), words(status))),
    h("td", "changes", ...changesOf(result)),
    h("td", "cost", cost(result.usage)),
    h("td", error && hasEnded ? "said cause" : "said", causeOf(error ?? "") || gist(firstLine)),
    h(
      "td",
      "act",
      canRedo &&
        button({ class: "link", "aria-label": `Redo ${item}` }, "Redo", () => redo(result)),
    ),
  );
}

/**
 * @param {LiveTree} live
 * @param {AbortSignal} signal
 */
export function results(live, signal) {
  /** @type {Result[]} */
  let items = [];
  let [isList, wanted, known, filter] = [false, PAGE, "", ""];
  /** @type {Map<string, HTMLElement>} By what they show, so that one which stays keeps the focus. */
  let rows = new Map();
  const [body, problem] = [h("tbody"), h("p", "problem")];
  const merge = mergeForm(live.id, () => refresh());
  const more = button({ class: "link", hidden: true }, "Show more", () => {
    wanted += PAGE;
    draw();
  });
  const titles = Object.entries(COLUMNS).map(([name, title]) =>
    h("th", { scope: "col", class: name }, title),
  );
  const head = h("thead", {}, h("tr", {}, ...titles, h("td")));
  const element = h(
    "div",
    { class: "results", hidden: true },
    merge.element,
    problem,
    h("table", {}, head, body),
    more,
  );

  /** @param {Result} result */
  function redo({ item, session }) {
    const text = "A new child does it afresh, from the latest commit. The old transcript is kept.";
    const question = { title: `Redo ${gist(item)}?`, text, no: "Leave it", yes: "Redo item" };
    confirm(question, signal, () => ask("redo", `review/${session}/redo`, {}));
  }

  function draw() {
    const matches = items.filter(({ item, status }) =>
      `${item} ${words(status ?? "")}`.toLowerCase().includes(filter),
    );
    rows = new Map(
      matches.slice(0, wanted).map((result) => {
        const key = JSON.stringify(result);
        return [key, rows.get(key) ?? rowOf(result, isList ? redo : null)];
      }),
    );
    arrange(body, [...rows.values()]);
    more.hidden = matches.length <= wanted;
    merge.controls.hidden = !items.some(({ branch_state }) => branch_state === "unmerged");
  }

  async function load() {
    ({ items, is_list: isList } = await get("results", `review/${live.id}/results`, signal));
    draw();
  }
  const refresh = paced(signal, load, (text) => write(problem, text));

  /**
   * @param {boolean} isShown
   * @param {string} text What the filter holds.
   */
  function update(isShown, text) {
    element.hidden = !isShown;
    const state = isShown ? [...live.sessions.values()].map(({ status }) => status).join() : "";
    if (isShown && state !== known) refresh();
    known = state;
    if (text === filter) return;
    filter = text;
    draw();
  }
  return { element, update };
}
