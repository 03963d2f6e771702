// A transcript, from its end. It follows new entries while the reader is at the bottom.

/** @import { LiveTree } from "./live.js" */
/** @import { Entry, Session } from "./types.js" */
import { get } from "./api.js";
import { attempts, button, fill, h, write } from "./dom.js";
import { Unpaired, entryView, outcomeNotes } from "./entries.js";
import { gist, isFinished, number, sentence, words } from "./format.js";
import { icon } from "./icons.js";
import { paced } from "./pace.js";
import { answer } from "./text.js";

const PAGE = 60;

/** A follower that has gathered more entries than this starts again from the last page. */
const MAX_FOLLOWED = 1000;

/**
 * @param {LiveTree} live
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function transcript(live, id, signal) {
  /** The entries from `start` up to `end` are on the page. */
  let [start, end, total] = [0, 0, 0];
  let open = new Unpaired();
  const { alert, attempt } = attempts();
  const [list, ending, draft, doing] = [
    h("div", "entries"),
    h("div", "ending"),
    h("div", "prose draft"),
    h("p", "doing"),
  ];
  const earlier = button({ class: "link", hidden: true }, "", () => attempt(loadEarlier));
  const element = h(
    "div",
    { class: "scroll transcript", tabindex: 0, role: "group", "aria-label": "Transcript" },
    earlier,
    list,
    draft,
    doing,
    ending,
    alert,
  );
  const atBottom = () => element.scrollHeight - element.scrollTop - element.clientHeight < 40;

  /** @param {() => void} change */
  function following(change) {
    const [follow, height] = [atBottom(), element.scrollHeight];
    change();
    if (follow && element.scrollHeight !== height) element.scrollTop = element.scrollHeight;
  }

  element.addEventListener("grow", () => {
    if (atBottom()) queueMicrotask(() => (element.scrollTop = element.scrollHeight));
  });

  /**
   * The server cuts a page of long entries short, so this may take several.
   * @param {number} from
   * @param {number} to
   */
  async function read(from, to) {
    /** @type {Entry[]} */
    const entries = [];
    while (from + entries.length < to) {
      const offset = from + entries.length;
      const page = await get(
        "transcript",
        `sessions/${id}/transcript?offset=${offset}&limit=${Math.min(1000, to - offset)}`,
        signal,
      );
      if (!page.entries.length) break;
      entries.push(...page.entries);
    }
    return entries;
  }

  /**
   * @param {Entry[]} entries
   * @param {Unpaired} calls
   */
  const render = (entries, calls) => entries.flatMap((entry) => entryView(entry, calls) ?? []);

  /** @param {number} offset */
  function startAt(offset) {
    start = offset;
    earlier.hidden = start === 0;
    write(earlier, `Show earlier entries (${number(start)})`);
  }

  async function loadEarlier() {
    const [from, to] = [Math.max(0, start - PAGE), start];
    const entries = await read(from, to);
    if (start !== to) return;
    const below = element.scrollHeight - element.scrollTop;
    const before = new Unpaired();
    list.prepend(...render(entries, before));
    open.joinEarlier(before);
    startAt(from);
    element.scrollTop = element.scrollHeight - below;
    if (from === 0) element.focus({ preventScroll: true });
  }

  async function loadLater() {
    const afresh = end === 0 || (total - start > MAX_FOLLOWED && atBottom());
    const from = afresh ? Math.max(0, total - PAGE) : end;
    const entries = await read(from, total);
    following(() => {
      if (afresh) {
        fill(list);
        open = new Unpaired();
        startAt(from);
      }
      list.append(...render(entries, open));
    });
    end = from + entries.length;
  }

  /** Which assignment's outcome is wanted, and which is shown. 0 is none. */
  let [finished, shown] = [0, 0];
  async function loadOutcome() {
    const wanted = finished;
    const { outcome } = wanted ? await get("session", `sessions/${id}`, signal) : { outcome: null };
    shown = wanted;
    if (!outcome) return void fill(ending);
    // The answer is most often the last reply, which is just above.
    const opening = outcome.output?.trim().slice(0, 40) ?? "";
    const last = list.querySelectorAll(".reply:last-child .answer");
    const repeats = [...last].some((text) => text.getAttribute("data-opening") === opening);
    const heading = h("p", "state", icon(outcome.status), sentence(words(outcome.status)));
    following(() =>
      fill(
        ending,
        heading,
        outcome.output && !repeats && answer(outcome.output),
        ...outcomeNotes(outcome),
      ),
    );
  }

  const refresh = paced(
    signal,
    async () => {
      if (end < total) await loadLater();
      // Entries may have come meanwhile, and the outcome follows the last of them.
      if (end >= total && shown !== finished) await loadOutcome();
    },
    (problem) => write(alert, problem),
  );

  /** @param {Session} session */
  function update(session) {
    total = session.entries;
    finished = isFinished(session.status) ? session.assignment : 0;
    if (end < total || shown !== finished) refresh();
    const running = session.status === "running";
    const activity = running ? live.activity.get(id) : undefined;
    const unread = session.pending && `${number(session.pending)} in the inbox, not yet admitted`;
    following(() => {
      write(draft, activity?.type === "text" ? activity.text : "");
      write(doing, (running ? `${gist(live.detail(session)) || "running"}…` : unread) || "");
    });
  }
  return { element, update };
}
