// A tree's page: its summary, its calls to decide, its sessions, and one of them in full.

/** @import { Status } from "./types.js" */
import { approvals } from "./approvals.js";
import { announce, button, fill, h, set, write } from "./dom.js";
import {
  STATUSES,
  cost,
  duration,
  gist,
  isFinished,
  now,
  number,
  titleOf,
  tokens,
  tokensInFull,
  words,
} from "./format.js";
import { Grid } from "./grid.js";
import { icon } from "./icons.js";
import { LiveTree } from "./live.js";
import { within } from "./pace.js";
import { results } from "./results.js";
import { VIEWS, current, go } from "./route.js";
import { sessionPanel } from "./session.js";
import { tabs } from "./tabs.js";

/** @param {LiveTree} live */
function summary(live) {
  const title = h("h1");
  const [state, time, spent, price] = [h("dd", "state"), h("dd"), h("dd"), h("dd")];
  /**
   * @param {string} name
   * @param {HTMLElement} value
   */
  const figure = (name, value) => h("div", {}, h("dt", "eyebrow", name), value);
  const figures = h(
    "dl",
    "figures",
    figure("State", state),
    figure("Time", time),
    figure("Tokens", spent),
    figure("Cost", price),
  );
  const element = h(
    "header",
    "summary",
    h(
      "div",
      "crumbs",
      h("a", { class: "back", href: "#/" }, icon("back"), "Trees"),
      h("span", "id", live.id),
    ),
    title,
    figures,
  );
  function update() {
    const { root, usage } = live;
    write(title, gist(titleOf(live.task)) || live.id);
    figures.hidden = !root;
    if (!root || !usage) return;
    if (state.textContent !== words(root.status))
      fill(state, icon(root.status), words(root.status));
    // From the first assignment, since a follow-up may take no time at all.
    const end = isFinished(root.status) ? root.changed : now();
    write(time, duration(end - (live.history.first || root.assigned)));
    write(set(spent, { title: tokensInFull(usage) }), tokens(usage));
    write(
      set(price, { title: usage.cost_usd === null && "A model has no price in the config" }),
      usage.cost_usd === null ? "unknown" : cost(usage),
    );
  }
  return { element, update };
}

/**
 * How many sessions have each status, as a bar and as buttons that filter by it.
 * @param {LiveTree} live
 * @param {Grid} grid
 */
function tally(live, grid) {
  const parts = STATUSES.map((status) => {
    const label = h("span");
    const chip = button("chip", icon(status), () => {
      grid.filter({ status: grid.wanted.status === status ? "" : status });
      update();
    });
    chip.append(label);
    return { status, label, chip, bar: h("span", status) };
  });
  const element = h(
    "div",
    "tally",
    h("div", { class: "bar", "aria-hidden": "true" }, ...parts.map((part) => part.bar)),
    h("div", { role: "group", "aria-label": "Filter by state" }, ...parts.map((part) => part.chip)),
  );
  function update() {
    /** @type {Map<Status, number>} */
    const counts = new Map();
    for (const { status } of live.sessions.values())
      counts.set(status, (counts.get(status) ?? 0) + 1);
    for (const { status, label, chip, bar } of parts) {
      const [n, pressed] = [counts.get(status) ?? 0, grid.wanted.status === status];
      write(label, `${number(n)} ${words(status)}`);
      set(chip, { hidden: !n && !pressed, "aria-pressed": String(pressed) });
      bar.hidden = !n;
      bar.style.flexGrow = String(n);
    }
  }
  return { element, update };
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {() => void} refreshList
 */
export function treePage(id, signal, refreshList) {
  const live = new LiveTree(id, signal);
  const grid = new Grid(live, signal);
  const [head, counts, calls] = [summary(live), tally(live, grid), approvals(live, grid.element)];
  const table = results(live, signal);
  const panel = h(
    "div",
    { id: "sessions", class: "sessions" },
    grid.element,
    grid.timeline.controls,
    table.element,
  );
  const views = tabs("View", VIEWS, panel, (view) => go({ view }));
  const search = h("input", {
    type: "search",
    placeholder: "Filter sessions",
    "aria-label": "Filter sessions",
  });
  const problem = h("p", { class: "problem", role: "alert" });
  const body = h(
    "div",
    "body",
    counts.element,
    calls.element,
    h("div", "toolbar spread", views.element, search),
    panel,
  );
  const aside = h("section", { class: "session", "aria-label": "Session" });
  const element = h(
    "div",
    "split",
    h("section", { class: "tree", "aria-label": "Tree" }, head.element, problem, body),
    aside,
  );

  /** @type {HTMLElement} */
  const widen = button(
    { class: "quiet widen", "aria-label": "Widen this pane", "aria-pressed": "false" },
    icon("widen"),
    () => set(widen, { "aria-pressed": String(element.classList.toggle("wide")) }),
  );

  search.addEventListener("input", () => {
    grid.filter({ text: search.value.trim().toLowerCase() });
    update();
  });
  addEventListener("resize", update, { signal });
  addEventListener(
    "keydown",
    (event) => {
      const typing =
        event.target instanceof Element && event.target.closest("input, textarea, dialog");
      const target = { "/": search, c: calls }[event.key];
      if (!target || typing || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      target.focus();
    },
    { signal },
  );

  /**
   * @type {{ id: string, history: object, life: AbortController, update: () => void } | undefined}
   */
  let open;
  /** @param {string} session */
  function showSession(session) {
    if (open?.id !== session || open.history !== live.history) {
      open?.life.abort();
      const life = within(signal);
      const { children, update } = sessionPanel(live, session, life.signal, widen);
      fill(aside, ...children);
      open = { id: session, history: live.history, life, update };
    }
    open.update();
  }

  /** A narrow screen shows one pane, and the calls go with it. */
  function placeCalls() {
    const anchor = counts.element.offsetParent ? counts.element : aside.querySelector("header");
    if (anchor?.offsetParent && anchor.nextElementSibling !== calls.element)
      anchor.after(calls.element);
  }

  let known = "";
  function tellOfChanges() {
    const state = calls.count() ? "needs you" : words(live.root?.status ?? "");
    if (state === known) return;
    if (known) refreshList();
    if (known && state) announce(`${id}: ${state}`);
    known = state;
    document.title = [id, state, "Homing"].filter(Boolean).join(" · ");
  }

  let pane = "";
  /**
   * A narrow screen swaps the panes, and a used button or link may go. Neither may drop the focus.
   * @param {boolean} hadFocus Whether the session's panel had it.
   */
  function keepFocus(hadFocus) {
    const was = pane;
    pane = current().pane;
    if (hadFocus && !aside.querySelector(":focus")?.checkVisibility())
      aside.querySelector("h2")?.focus();
    if (!was || was === pane) return;
    if (!body.offsetParent) aside.querySelector("h2")?.focus();
    else if (!aside.offsetParent) grid.element.focus();
  }

  function update() {
    const route = current();
    if (route.tree !== id) return;
    const hadFocus = aside.querySelector(":focus") !== null;
    write(problem, live.problem);
    body.hidden = aside.hidden = !live.root;
    views.show(route.view);
    grid.element.hidden = route.view === "results";
    table.update(route.view === "results", grid.wanted.text);
    for (const part of [head, counts, calls, grid]) part.update();
    if (live.root) showSession(route.session || id);
    placeCalls();
    tellOfChanges();
    keepFocus(hadFocus);
  }
  live.addEventListener("change", update);
  return { element, update };
}
