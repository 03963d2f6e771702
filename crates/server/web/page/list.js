// The list of trees, with those that need a person first.

/** @import { Job } from "./types.js" */
import { get } from "./api.js";
import { arrange, button, fill, h, set, write } from "./dom.js";
import { ago, cost, count, gist, number, titleOf, words } from "./format.js";
import { brand } from "./forms.js";
import { icon } from "./icons.js";
import { every, paced } from "./pace.js";
import { current, href } from "./route.js";

const PAGE = 50;
const POLL_MS = 2500;

/** @param {Job} job */
function groupOf(job) {
  if (job.finished) return "Finished";
  return job.blocked || job.paused_sessions ? "Needs you" : "Active";
}

/** @param {Job} job */
const latest = (job) => job.finished ?? job.created;

/**
 * @param {HTMLElement} link
 * @param {Job} job
 */
function describe(link, job) {
  const status = groupOf(job) === "Needs you" ? "paused" : job.status;
  const size = [count(job.sessions, "session"), cost(job.usage)].filter((fact) => fact !== "–");
  const hasFailed = job.status === "failed" || job.status === "timed_out";
  const failed = job.failed_sessions - Number(hasFailed);
  const trouble = [
    job.requests.length && `${count(job.requests.length, "call")} to decide`,
    !job.requests.length &&
      job.paused_sessions &&
      `${count(job.paused_sessions, "session")} paused`,
    failed && `${number(failed)} failed`,
  ].filter(Boolean);
  const facts = [...trouble, ...(groupOf(job) === "Needs you" ? [] : size)].join(" · ");
  const [task, state, when] = [gist(titleOf(job.task)) || job.id, words(status), ago(latest(job))];
  if (link.textContent === task + state + facts + when) return;
  fill(
    link,
    icon(status === "completed" && failed ? "partly" : status),
    h("span", "task", task),
    h("span", "unseen", state),
    h("span", "facts", facts),
    h("span", "when", when),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} signOut
 */
export function treeList(signal, signOut) {
  /** @type {Job[]} */
  let jobs = [];
  /** @type {Map<string, HTMLElement>} */
  let items = new Map();
  let wanted = PAGE;
  const groups = ["Needs you", "Active", "Finished"].map((name) => {
    const list = h("ul", { "aria-label": name });
    return { name, list, section: h("div", { hidden: true }, h("h2", "eyebrow", name), list) };
  });
  const empty = h("p", { class: "empty", hidden: true }, "No trees yet.");
  const problem = h("p", "problem");
  const more = button({ class: "link", hidden: true }, "Show older trees", () => {
    wanted += PAGE;
    refresh();
  });
  const element = h(
    "nav",
    { class: "trees", "aria-label": "Trees" },
    h(
      "header",
      "spread",
      h("a", { class: "brand", href: "#/" }, ...brand()),
      h("a", { class: "button", href: "#/new" }, icon("plus"), "New task"),
    ),
    h("div", "scroll", problem, ...groups.map((group) => group.section), empty, more),
    h(
      "footer",
      "spread",
      h("a", { href: "v1/openapi.json" }, "API"),
      button("link", "Sign out", signOut),
    ),
  );

  /**
   * Reads one list until it has as many trees as are wanted.
   * @param {string} filter
   */
  async function read(filter) {
    /** @type {Job[]} */
    const listed = [];
    let after = "";
    do {
      const page = await get("jobs", `jobs?limit=${PAGE}${filter}${after}`, signal);
      listed.push(...page.jobs);
      after = page.next ? `&cursor=${encodeURIComponent(page.next)}` : "";
    } while (after && listed.length < wanted);
    return { listed, hasMore: after !== "" };
  }

  async function load() {
    // Those that need a person have a list of their own, so newer trees cannot push them out.
    const lists = await Promise.all([read("&needs_person=true"), read("")]);
    const found = new Map(lists.flatMap(({ listed }) => listed).map((job) => [job.id, job]));
    // The server's order, by last change, would keep shuffling the active ones.
    jobs = [...found.values()].sort((a, b) => latest(b) - latest(a));
    items = new Map(
      jobs.map(({ id }) => [id, items.get(id) ?? h("li", {}, h("a", { title: id }))]),
    );
    more.hidden = !lists.some(({ hasMore }) => hasMore);
    empty.hidden = jobs.length > 0;
    update();
  }

  function update() {
    const { tree } = current();
    for (const { name, list, section } of groups) {
      const members = jobs
        .filter((job) => groupOf(job) === name)
        .flatMap((job) => {
          const item = items.get(job.id);
          const link = item?.querySelector("a");
          if (!item || !link) return [];
          set(link, {
            href: href({ tree: job.id, session: "", tab: "transcript" }),
            "aria-current": job.id === tree && "page",
          });
          describe(link, job);
          return [item];
        });
      section.hidden = !members.length;
      arrange(list, members);
    }
  }

  const refresh = paced(signal, load, (text) => write(problem, text));
  every(POLL_MS, signal, refresh);
  refresh();
  return { element, update, refresh };
}
