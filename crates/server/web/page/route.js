// Addresses: #/, #/new and #/trees/ID?view=timeline&session=ID&tab=inbox.

const ID = /^[a-z0-9_-]{1,64}(\.[a-z0-9_-]{1,64})*$/;

export const VIEWS = /** @type {const} */ (["tree", "timeline", "results"]);
export const TABS = /** @type {const} */ (["transcript", "inbox", "changes"]);

/**
 * @typedef {object} Route
 * @property {"list" | "new" | "tree" | "session"} pane The one that a narrow screen shows.
 * @property {string} tree
 * @property {string} session Empty if none was chosen.
 * @property {(typeof VIEWS)[number]} view
 * @property {(typeof TABS)[number]} tab
 * @property {number} mail The envelope that the inbox opens at, or 0.
 */

/** @returns {Route} */
export function current() {
  const [path = "", query] = location.hash.slice(1).split("?");
  const params = new URLSearchParams(query);
  const named = path.startsWith("/trees/") ? path.slice("/trees/".length) : "";
  const tree = (ID.test(named) && named.split(".")[0]) || "";
  const asked = params.get("session") ?? (named === tree ? "" : named);
  const session = ID.test(asked) && isWithin(asked, tree) ? asked : "";
  return {
    pane: session ? "session" : tree ? "tree" : path === "/new" ? "new" : "list",
    tree,
    session,
    view: VIEWS.find((view) => view === params.get("view")) ?? "tree",
    tab: TABS.find((tab) => tab === params.get("tab")) ?? "transcript",
    mail: Math.max(0, Math.trunc(Number(params.get("mail")))) || 0,
  };
}

/**
 * The current address with some changes.
 * @param {Partial<Route>} changes
 */
export function href(changes) {
  const { tree, session, view, tab } = { ...current(), ...changes };
  const params = new URLSearchParams();
  if (view !== "tree") params.set("view", view);
  if (session) params.set("session", session);
  if (tab !== "transcript") params.set("tab", tab);
  if (changes.mail) params.set("mail", String(changes.mail));
  return `#/trees/${tree}${params.size ? `?${params}` : ""}`;
}

/**
 * Takes effect before the next key does, which setting `location.hash` would not.
 * @param {Partial<Route>} changes
 */
export function go(changes) {
  if (location.hash !== href(changes)) history.pushState(null, "", href(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * Whether `id` is `top` or one of its descendants.
 * @param {string} id
 * @param {string} top
 */
export const isWithin = (id, top) => id === top || id.startsWith(`${top}.`);

/** Takes the token out of the address and the history, if it is there. */
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return "";
  const token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "#/");
  try {
    return decodeURIComponent(token);
  } catch {
    return token;
  }
}
