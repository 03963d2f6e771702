// A session's envelopes, the newest first: pending, fenced and admitted.

/** @import { Lane } from "./history.js" */
/** @import { LiveTree } from "./live.js" */
/** @import { InboxItem } from "./types.js" */
import { get } from "./api.js";
import { arrange, button, h, set, write } from "./dom.js";
import { envelopeView } from "./entries.js";
import { clock, duration, number } from "./format.js";
import { paced } from "./pace.js";
import { current } from "./route.js";

const PAGE = 40;

/** @param {InboxItem} item */
const standingOf = (item) =>
  item.admitted ? "admitted" : item.fenced_to === null ? "pending" : "fenced";

/**
 * @param {InboxItem} item
 * @param {Lane} lane
 */
function storyOf(item, lane) {
  const mail = lane.inbox.get(item.seq ?? 0);
  const parts = [`№ ${item.seq}`, mail && `delivered ${clock(mail.at)}`];
  if (item.fenced_to !== null)
    parts.push(`run ${item.fenced_to} has closed, so the next run takes it`);
  if (mail?.admitted) {
    const wait = mail.admitted - mail.at;
    parts.push(
      `admitted ${mail.run ? `by run ${mail.run}` : "with no run"} ${wait < 50 ? "at once" : `after ${duration(wait)}`}`,
    );
  }
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {LiveTree} live
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function inbox(live, id, signal) {
  const lane = live.history.lane(id);
  /** The envelope that the address names, until it has been shown. */
  let sought = current().mail;
  /** @type {number | null} Where the page ends, or `null` to stay with the newest. */
  let until = null;
  let [total, revision] = [lane.inbox.size, -1];
  /** @type {Map<number | null, { element: HTMLElement, tag: HTMLElement, story: HTMLElement }>} */
  let views = new Map();
  const counts = { pending: h("dd"), fenced: h("dd"), admitted: h("dd") };
  const [list, problem, place] = [h("div", "entries"), h("p", "problem"), h("span")];
  /** @param {number} step */
  const turn = (step) => () => {
    // A second click may come before the first has disabled the button.
    if (step < 0 && (until ?? total) <= PAGE) return;
    const end = (until ?? total) + step;
    until = end >= total ? null : end;
    refresh();
  };
  const [newer, older] = [button({}, "Newer", turn(PAGE)), button({}, "Older", turn(-PAGE))];
  const pager = h("div", { class: "spread hint", hidden: true }, newer, place, older);
  const figures = Object.entries(counts).map(([name, value]) =>
    h("div", {}, h("dt", "eyebrow", name), value),
  );
  const element = h(
    "div",
    { class: "scroll inbox", tabindex: 0, role: "group", "aria-label": "Inbox" },
    h("dl", "figures", ...figures),
    problem,
    pager,
    list,
  );

  /** @param {InboxItem} item */
  function viewOf(item) {
    let view = views.get(item.seq);
    if (!view) {
      const [tag, story] = [h("span"), h("p", "hint")];
      view = { element: envelopeView(item, tag), tag, story };
      view.element.append(story);
    }
    write(set(view.tag, { class: `tag ${standingOf(item)}` }), standingOf(item));
    write(view.story, storyOf(item, lane));
    return view;
  }

  async function load() {
    const end = until ?? Math.max(total, lane.inbox.size, 1);
    const offset = Math.max(0, end - PAGE);
    /** @type {InboxItem[]} */
    const items = [];
    do {
      const from = offset + items.length;
      const page = await get(
        "inbox",
        `sessions/${id}/inbox?offset=${from}&limit=${end - from}`,
        signal,
      );
      items.push(...page.envelopes);
      total = page.total;
    } while (offset + items.length < Math.min(end, total));
    if (until === null && total > end) refresh();
    views = new Map(items.reverse().map((item) => [item.seq, viewOf(item)]));
    arrange(
      list,
      [...views.values()].map((view) => view.element),
    );
    const found = sought ? views.get(sought)?.element : undefined;
    if (found) {
      set(found, { "aria-current": "true" }).scrollIntoView({ block: "nearest" });
      sought = 0;
    } else if (sought && sought < total && until !== sought + 1) {
      until = sought + 1;
      refresh();
    }
    pager.hidden = total <= PAGE;
    newer.disabled = until === null;
    older.disabled = offset === 0;
    write(place, `${number(offset + 1)}–${number(offset + items.length)} of ${number(total)}`);
  }

  const refresh = paced(signal, load, (text) => write(problem, text));

  function update() {
    if (revision === lane.revision) return;
    revision = lane.revision;
    const waiting = [...lane.inbox.values()].filter((mail) => !mail.admitted);
    const fenced = waiting.filter((mail) => mail.fence === lane.run).length;
    write(counts.pending, number(waiting.length - fenced));
    write(counts.fenced, number(fenced));
    write(counts.admitted, number(lane.inbox.size - waiting.length));
    refresh();
  }
  return { element, update };
}
