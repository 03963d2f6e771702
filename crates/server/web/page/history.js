// What each session did and when, folded from the tree's events.

/** @import { Status, TreeEvent } from "./types.js" */

/** @typedef {{ status: Status, from: number, to: number | null }} Span */
/**
 * @typedef {object} Mail
 * @property {string} to
 * @property {number} seq
 * @property {string} kind
 * @property {number} at When it was delivered.
 * @property {number | undefined} fence The run that may not admit it.
 * @property {number | null} admitted When.
 * @property {number} run The run that admitted it, or 0.
 */

export class Lane {
  /** @type {Span[]} */
  spans = [];
  /** @type {{ at: number, status: Status, cause: string }[]} */
  endings = [];
  /** @type {Map<number, Mail>} By sequence number. */
  inbox = new Map();
  /** @type {Mail[]} */
  sent = [];
  /** The live run, or 0. */
  run = 0;
  /** Rises whenever the inbox may look different. */
  revision = 0;

  /**
   * @param {Status | null} status
   * @param {number} at
   */
  enter(status, at) {
    const last = this.spans.at(-1);
    if (last?.to === null) {
      if (last.status === status) return;
      last.to = at;
      if (last.from === at && last.status !== "running") this.spans.pop();
    }
    if (status) this.spans.push({ status, from: at, to: null });
  }

  /**
   * @param {Status} status
   * @param {number} now
   */
  timeSpent(status, now) {
    return this.spans.reduce(
      (sum, span) => sum + (span.status === status ? (span.to ?? now) - span.from : 0),
      0,
    );
  }
}

/** @type {Map<string, Status>} The status that each of these events begins. */
const BEGINS = new Map([
  ["spawned", "waiting"],
  ["assigned", "waiting"],
  ["reserved", "queued"],
  ["run_started", "running"],
  ["run_ended", "waiting"],
  ["slept", "waiting"],
  ["paused", "paused"],
  ["cleaning", "finalizing"],
]);

export class History {
  /** @type {Map<string, Lane>} */
  lanes = new Map();
  /** That of the last event taken. */
  cursor = "";
  first = 0;
  last = 0;
  /** The times of the latest commit, and of the one before it. */
  #commits = { latest: 0, before: 0 };

  /** @param {string} id */
  lane(id) {
    const lane = this.lanes.get(id) ?? new Lane();
    this.lanes.set(id, lane);
    return lane;
  }

  /** @param {TreeEvent} event */
  take({ cursor, at, session, type, data }) {
    const lane = this.lane(session);
    const begins = BEGINS.get(type);
    this.cursor = cursor;
    this.first ||= at;
    if (at > this.#commits.latest) this.#commits = { latest: at, before: this.#commits.latest };
    // A crash is recorded at the restart. The run is last known to have been alive a commit earlier.
    if (data.end === "interrupted")
      lane.enter(null, Math.max(this.#commits.before, lane.spans.at(-1)?.from ?? 0));
    if (begins) lane.enter(begins, at);
    if (begins || type === "published") this.last = Math.max(this.last, at);
    switch (type) {
      case "run_started":
        lane.run = data.run ?? 0;
        return;
      case "stopping":
        if (!lane.run) lane.enter("finalizing", at);
        return;
      case "run_ended":
        lane.run = 0;
        break;
      case "published":
        lane.enter(null, at);
        lane.endings.push({
          at,
          status: data.status ?? "completed",
          cause: data.causes?.[0]?.message ?? "",
        });
        break;
      case "delivered": {
        const mail = {
          to: session,
          seq: data.seq ?? 0,
          kind: data.kind ?? "",
          at,
          fence: data.fence,
          admitted: null,
          run: 0,
        };
        lane.inbox.set(data.seq ?? 0, mail);
        if (data.from) this.lane(data.from).sent.push(mail);
        break;
      }
      case "admitted":
        for (const seq of data.seqs ?? [])
          Object.assign(lane.inbox.get(seq) ?? {}, { admitted: at, run: lane.run });
        break;
      default:
        return;
    }
    lane.revision += 1;
  }
}
