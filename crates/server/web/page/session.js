// One session in full: its facts, its transcript or inbox, and its commands.

/** @import { LiveTree } from "./live.js" */
/** @import { Session } from "./types.js" */
import { changes } from "./changes.js";
import { composer, controls } from "./commands.js";
import { fill, h, set, write } from "./dom.js";
import {
  causeOf,
  cost,
  count,
  elapsed,
  gist,
  isFinished,
  localised,
  moment,
  nameOf,
  number,
  tokens,
  words,
} from "./format.js";
import { icon } from "./icons.js";
import { inbox } from "./inbox.js";
import { within } from "./pace.js";
import { TABS, current, go, href } from "./route.js";
import { tabs } from "./tabs.js";
import { transcript } from "./transcript.js";

/** @param {Session} session */
function factsOf(session) {
  const spent = tokens(session.usage);
  const facts = [
    session.agent,
    session.assignment > 1 && `assignment ${session.assignment}`,
    count(session.runs, "run"),
    elapsed(session),
    spent !== "–" && `${spent} tokens`,
    cost(session.usage),
  ];
  return facts.filter((fact) => fact && fact !== "–").join(" · ");
}

/**
 * What its state does not tell: how earlier assignments ended badly, and its timers.
 * @param {LiveTree} live
 * @param {Session} session
 */
function remarksOn(live, { id, assignment, timers = [] }) {
  const earlier = live.history.lane(id).endings.slice(0, assignment - 1);
  const endings = earlier.flatMap(({ status, cause }, index) =>
    status === "completed"
      ? []
      : [`Assignment ${index + 1} ended as ${words(status)}: ${causeOf(cause)}`],
  );
  const due = timers.slice(0, 3).map(({ at, note }) => `Timer for ${moment(at)}: ${gist(note)}`);
  return [...endings.slice(-3), ...due].join("\n");
}

/**
 * @param {LiveTree} live
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {HTMLElement} widen The button that widens the pane.
 */
export function sessionPanel(live, id, signal, widen) {
  const [commands, message] = [controls(live, id, signal), composer(id)];
  const back = h("a", "back", icon("back"), "Tree");
  const title = h("h2", { tabindex: -1, title: id }, nameOf(id));
  const [state, reason, facts, pending] = [
    h("span", "state"),
    h("span"),
    h("p", "facts"),
    h("span", "badge"),
  ];
  const [remarks, home] = [h("p", "remarks"), h("a", "hint")];
  const panel = h("div", { id: "reading", class: "reading" });
  const views = tabs("Session", TABS, panel, (tab) => go({ tab }));
  views.buttons[1]?.append(pending);
  const header = h(
    "header",
    {},
    back,
    h("div", "spread", title, commands.element),
    h("p", "standing", state, reason),
    facts,
    remarks,
    home,
    commands.alert,
  );
  const toolbar = h("div", "toolbar spread", views.element, widen);

  /**
   * @type {{ tab: string, life: AbortController, update: (session: Session) => void } | undefined}
   */
  let open;
  /** @param {Session} session */
  function showTab(session) {
    const { tab } = current();
    if (open?.tab !== tab) {
      open?.life.abort();
      const life = within(signal);
      const { element, update } = { transcript, inbox, changes }[tab](live, id, life.signal);
      fill(panel, element);
      views.show(tab);
      open = { tab, life, update };
    }
    open.update(session);
  }

  function update() {
    const session = live.sessions.get(id);
    set(back, { href: href({ session: "" }) });
    for (const part of [commands.element, message.element, toolbar, state]) part.hidden = !session;
    if (!session) return write(reason, "This tree has no such session.");
    if (state.textContent !== words(session.status))
      fill(state, icon(session.status), words(session.status));
    write(reason, session.reason ? ` ${localised(session.reason)}` : "");
    write(facts, factsOf(session));
    write(title, nameOf(id));
    write(remarks, remarksOn(live, session));
    const sent = live.history.lane(id).sent.findLast(({ kind }) => kind === "outcome");
    home.hidden = !sent || !isFinished(session.status);
    if (sent) {
      set(home, { href: href({ session: sent.to, tab: "inbox", mail: sent.seq }) });
      write(home, `Its outcome in the inbox of ${nameOf(sent.to)}`);
    }
    write(pending, session.pending ? number(session.pending) : "");
    commands.update(session);
    message.update(session);
    showTab(session);
  }
  return { children: [header, toolbar, panel, message.element], update };
}
