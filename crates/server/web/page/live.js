// One tree, kept up to date. States come from the server, so that no rule is repeated here; the
// event stream says when to ask again, and gives the history.

/** @import { Progress, Session, TreeEvent, Usage } from "./types.js" */
import { Problem, get, stream } from "./api.js";
import { causeOf, isFinished, labels, localised } from "./format.js";
import { History } from "./history.js";
import { RETRY_MS, every, paced, sleep, visible, within } from "./pace.js";

/** How much is kept of a reply that is streaming in. */
const DRAFT_CHARS = 4000;

/** Emits `change`, at most once a frame. */
export class LiveTree extends EventTarget {
  /** @type {Map<string, Session>} Each before its children. */
  sessions = new Map();
  /** @type {Usage | undefined} */
  usage;
  task = "";
  problem = "";
  history = new History();
  /** @type {Map<string, { type: string, text: string }>} What each run is doing now. */
  activity = new Map();
  #due = false;

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  constructor(id, signal) {
    super();
    this.id = id;
    this.signal = signal;
    this.refresh = paced(
      signal,
      () => this.#load(),
      (problem) => {
        this.problem = problem;
        this.#changed();
      },
    );
    this.refresh();
    void this.#follow();
    every(1000, signal, () => this.#changed());
  }

  get root() {
    return this.sessions.get(this.id);
  }

  async #load() {
    const [tree, task] = await Promise.all([
      get("tree", `sessions/${this.id}/tree`, this.signal),
      this.task || get("session", `sessions/${this.id}`, this.signal).then((root) => root.task),
    ]);
    this.sessions = new Map(tree.sessions.map((session) => [session.id, session]));
    labels.clear();
    for (const { id, label } of tree.sessions) if (label) labels.set(id, label);
    this.usage = tree.usage;
    this.task = task;
  }

  async #follow() {
    while (!this.signal.aborted) {
      await visible();
      // A browser allows six connections to a server, so a hidden tab gives its own back.
      const connection = within(this.signal);
      document.addEventListener("visibilitychange", () => connection.abort(), {
        signal: connection.signal,
      });
      const after = this.history.cursor && `&cursor=${encodeURIComponent(this.history.cursor)}`;
      try {
        const path = `sessions/${this.id}/stream?stay=true&progress=true${after}`;
        await stream(path, connection.signal, (name, data) => this.#take(name, data));
      } catch (error) {
        if (error instanceof Problem && [400, 404, 410].includes(error.status)) this.#forget();
      }
      connection.abort();
      this.activity.clear();
      this.refresh();
      await sleep(RETRY_MS);
    }
  }

  /** The tree is gone, or another has its id. */
  #forget() {
    this.history = new History();
    this.sessions = new Map();
    this.task = "";
    this.#changed();
  }

  /**
   * @param {string} name
   * @param {unknown} data
   */
  #take(name, data) {
    if (name === "message") {
      const event = /** @type {TreeEvent} */ (data);
      this.history.take(event);
      const streamed =
        event.type === "replied" && this.activity.get(event.session)?.type === "text";
      if (streamed || event.type.startsWith("run_")) this.activity.delete(event.session);
      this.refresh();
    } else if (name === "progress") {
      const { session, type, text } = /** @type {Progress} */ (data);
      const before = this.activity.get(session);
      const start = type === "text" && before?.type === "text" ? before.text : "";
      const whole = start + (text ?? "");
      const kept = whole.length > DRAFT_CHARS ? `[…] ${whole.slice(-DRAFT_CHARS)}` : whole;
      this.activity.set(session, { type, text: kept });
    }
    this.#changed();
  }

  #changed() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      if (!this.signal.aborted) this.dispatchEvent(new Event("change"));
    });
  }

  /**
   * What follows a session's status: why it waits or failed, or what its run is doing.
   * @param {Session} session
   */
  detail(session) {
    if (isFinished(session.status)) {
      const { endings } = this.history.lane(session.id);
      if (session.status !== "completed") return causeOf(endings.at(-1)?.cause ?? "");
      return endings.some(({ status }) => status === "failed") ? "after a failure" : "";
    }
    const activity = session.status === "running" ? this.activity.get(session.id) : undefined;
    if (!activity) return localised(session.reason ?? "");
    return activity.type === "tool"
      ? activity.text
      : activity.type === "text"
        ? "writing"
        : "thinking";
  }
}
