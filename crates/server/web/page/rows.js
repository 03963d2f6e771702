// The sessions as rows: which are shown, and what each says.

/** @import { LiveTree } from "./live.js" */
/** @import { Session } from "./types.js" */
import { fill, h, set, write } from "./dom.js";
import {
  cost,
  count,
  duration,
  elapsed,
  gist,
  nameOf,
  now,
  number,
  tokens,
  tokensInFull,
  words,
} from "./format.js";
import { icon } from "./icons.js";

/** @typedef {{ session: Session, level: number, position: number, siblings: number, expanded: boolean | null }} Row */
/** @typedef {{ text: string, status: string }} Filter */

export const COLUMNS = /** @type {const} */ ({
  name: "Session",
  state: "State",
  turns: "Turns",
  time: "Time",
  tokens: "Tokens",
  cost: "Cost",
  lane: "Timeline",
});

/**
 * The rows in order. A filter keeps what matches and its ancestors.
 * @param {Map<string, Session>} sessions
 * @param {Set<string>} collapsed
 * @param {Filter} filter
 */
export function layOut(sessions, collapsed, { text, status }) {
  /** @type {Map<string | null, Session[]>} */
  const children = new Map();
  for (const session of [...sessions.values()].reverse()) {
    const names = [
      session.id.split(".").at(-1),
      session.label,
      session.agent,
      words(session.status),
    ]
      .join(" ")
      .toLowerCase();
    const matches = (!status || session.status === status) && names.includes(text);
    if (!matches && !children.has(session.id)) continue;
    const siblings = children.get(session.parent) ?? [];
    siblings.push(session);
    children.set(session.parent, siblings);
  }
  /** @type {Row[]} */
  const rows = [];
  /**
   * @param {string | null} parent
   * @param {number} level
   */
  function add(parent, level) {
    children
      .get(parent)
      ?.reverse()
      .forEach((session, index, all) => {
        const expanded = children.has(session.id) ? !collapsed.has(session.id) : null;
        rows.push({ session, level, position: index + 1, siblings: all.length, expanded });
        if (expanded) add(session.id, level + 1);
      });
  }
  add(null, 1);
  return rows;
}

/**
 * A lane in words, for those who cannot see it.
 * @param {LiveTree} live
 * @param {Session} session
 */
function narrate(live, session) {
  const lane = live.history.lane(session.id);
  const spent = /** @type {const} */ (["running", "waiting", "queued", "paused"]).flatMap(
    (status) => {
      const millis = lane.timeSpent(status, now());
      return millis >= 50 ? [`${duration(millis)} ${status}`] : [];
    },
  );
  const home = lane.sent.findLast((mail) => mail.kind === "outcome");
  const outcome =
    home &&
    (home.admitted
      ? `outcome admitted by ${nameOf(home.to)}`
      : `outcome pending for ${nameOf(home.to)}`);
  const runs = lane.spans.filter((span) => span.status === "running").length;
  return [words(session.status), count(runs, "run"), ...spent, outcome].filter(Boolean).join(", ");
}

/** A row that can be used for one session after another. */
export function rowView() {
  /**
   * @param {keyof typeof COLUMNS} column
   * @param {HTMLElement[]} children
   */
  const cell = (column, ...children) => h("div", { role: "gridcell", class: column }, ...children);
  const [mark, name, agent, mail] = [
    h("span", "mark"),
    h("span", "label"),
    h("span", "agent"),
    h("span", "badge"),
  ];
  const [status, detail, story] = [h("span"), h("span", "detail"), h("span", "unseen")];
  const [turns, time, spent, price, lane] = [
    cell("turns"),
    cell("time"),
    cell("tokens"),
    cell("cost"),
    cell("lane", story),
  ];
  const element = h(
    "div",
    { role: "row" },
    cell("name", h("span", "twist", icon("forward")), mark, name, agent, mail),
    cell("state", status, detail),
    turns,
    time,
    spent,
    price,
    lane,
  );

  /**
   * @param {LiveTree} live
   * @param {Row} row
   * @param {boolean} timeline
   */
  function update(live, { session, level, position, siblings, expanded }, timeline) {
    const { id } = session;
    if (element.dataset.status !== session.status) fill(mark, icon(session.status));
    set(element, {
      id: `row-${id}`,
      "data-id": id,
      "data-status": session.status,
      "aria-level": level,
      "aria-posinset": position,
      "aria-setsize": siblings,
      "aria-expanded": expanded !== null && String(expanded),
    });
    element.style.setProperty("--depth", String(level - 1));
    write(set(name, { title: id }), nameOf(id));
    write(agent, session.agent);
    write(
      set(mail, { title: `${count(session.pending, "envelope")} pending` }),
      session.pending ? number(session.pending) : "",
    );
    if (timeline) {
      const text = narrate(live, session);
      write(story, text);
      set(lane, { title: text });
      return;
    }
    const why = gist(live.detail(session));
    write(status, words(session.status));
    write(
      set(detail, { title: why }),
      why &&
        (["waiting", "queued", "paused", "completed"].includes(session.status)
          ? ` ${why}`
          : ` · ${why}`),
    );
    write(turns, session.turns ? number(session.turns) : "–");
    write(time, elapsed(session));
    write(set(spent, { title: tokensInFull(session.usage) }), tokens(session.usage));
    write(price, cost(session.usage));
  }
  return { element, update };
}
