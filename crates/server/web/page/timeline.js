// The lanes, drawn over the grid's rows: one SVG path for each kind of mark.

/** @import { Lane } from "./history.js" */
/** @import { LiveTree } from "./live.js" */
/** @import { Row } from "./rows.js" */
import { button, fill, h, set, svg } from "./dom.js";
import { isFinished, now as clockNow } from "./format.js";
import { icon } from "./icons.js";

/** @typedef {{ rows: Row[], index: Map<string, number>, first: number, end: number, height: number, selected: string }} Sight */

/** From the back to the front. */
const LAYERS = /** @type {const} */ ([
  "rule",
  "spawn",
  "message",
  "home-pending",
  "home",
  "home-failed",
  "chosen",
  "queued",
  "waiting",
  "finalizing",
  "paused",
  "running",
  "mail",
  "end-completed",
  "end-cancelled",
  "end-failed",
  "end-timed_out",
  "now",
]);

const LEGEND = {
  running: "run",
  waiting: "wait",
  queued: "queued",
  paused: "paused",
  home: "outcome",
  "home-pending": "not yet admitted",
};

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const STEPS = [
  ...[10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
];
const TICK_GAP = 72;
const INSET = 14;
const MAX_ZOOM = 4096;

/** @param {number} millis */
function tickLabel(millis) {
  const [d, hours, m] = [
    Math.floor(millis / DAY),
    Math.floor((millis % DAY) / HOUR),
    Math.floor((millis % HOUR) / MINUTE),
  ];
  const s = (millis % MINUTE) / SECOND;
  return (
    [d && `${d}d`, hours && `${hours}h`, m && `${m}m`, s && `${s}s`].filter(Boolean).join(" ") ||
    "0"
  );
}

/** Collects the marks of one drawing. */
class Pen {
  /** @type {Map<string, Set<string>>} A set, since a busy lane has many marks on each pixel. */
  marks = new Map();

  /**
   * @param {number} from
   * @param {number} span
   * @param {number} width
   */
  constructor(from, span, width) {
    this.width = width;
    /** @param {number} at */
    this.x = (at) => Math.round(INSET + ((at - from) / span) * (width - 2 * INSET));
  }

  /**
   * @param {string} layer
   * @param {string} path
   */
  add(layer, path) {
    this.marks.set(layer, (this.marks.get(layer) ?? new Set()).add(path));
  }

  /**
   * @param {string} layer
   * @param {number} from
   * @param {number} to
   * @param {number} y
   */
  bar(layer, from, to, y) {
    const [left, right] = [
      Math.max(-INSET, this.x(from)),
      Math.min(this.width + INSET, this.x(to)),
    ];
    if (left <= right)
      this.add(layer, `M${left} ${y}h${Math.max(right - left, layer === "running" ? 3 : 0)}`);
  }

  /**
   * @param {string} layer
   * @param {number} at
   * @param {number} y
   */
  dot(layer, at, y) {
    const x = this.x(at);
    const cross = layer === "end-failed" || layer === "end-timed_out";
    if (x < 0 || x > this.width) return;
    this.add(
      layer,
      cross
        ? `M${x - 3} ${y - 3}l7 7m0-7l-7 7`
        : `M${x - 3.5} ${y}a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0`,
    );
  }

  /**
   * Mail leaves along its own lane, and turns to the other.
   * @param {string} layer
   * @param {[number, number]} from
   * @param {[number, number]} to
   */
  flight(layer, [sent, y0], [taken, y1]) {
    const [x0, x1] = [this.x(sent), this.x(taken)];
    if (x1 < 0 || x0 > this.width) return;
    const bend = Math.min(x1 - x0, 56);
    const rise = Math.sign(y1 - y0) * Math.min(Math.abs(y1 - y0), 56);
    const [start, turn] = [Math.max(x0, -100), Math.min(x1, this.width + 100)];
    this.add(layer, `M${start} ${y0}H${turn - bend}Q${turn} ${y0} ${turn} ${y0 + rise}V${y1}`);
  }
}

export class Timeline {
  #zoom = 1;
  #paths = LAYERS.map((layer) => svg("path", { class: layer }));
  #pan = h("input", {
    type: "range",
    min: 0,
    max: 1,
    step: "any",
    value: 1,
    "aria-label": "Position in time",
    hidden: true,
  });
  #ticks = "";
  /** Where the open session's latest run lies, as a share of the whole time. */
  #focus = 1;
  picture = svg("svg", { class: "lanes", "aria-hidden": "true" }, ...this.#paths);
  axis = h("div", { class: "axis", "aria-hidden": "true" });

  /**
   * @param {LiveTree} live
   * @param {() => void} redraw
   */
  constructor(live, redraw) {
    this.live = live;
    /** @param {number} factor */
    const zoom = (factor) => {
      this.#zoom = Math.max(1, Math.min(MAX_ZOOM, this.#zoom * factor));
      this.#pan.hidden = this.#zoom === 1;
      // The open session stays in the middle.
      if (this.#zoom > 1)
        this.#pan.valueAsNumber = (this.#focus * this.#zoom - 0.5) / (this.#zoom - 1);
      redraw();
    };
    const keys = Object.entries(LEGEND).map(([layer, name]) =>
      h(
        "span",
        {},
        svg("svg", { class: "lanes key" }, svg("path", { class: layer, d: "M0 6h16" })),
        name,
      ),
    );
    this.#pan.addEventListener("input", redraw);
    this.controls = h(
      "div",
      "timeline-controls",
      h("div", { class: "legend", "aria-hidden": "true" }, ...keys),
      this.#pan,
      button({ class: "quiet", "aria-label": "Zoom out" }, icon("minus"), () => zoom(0.5)),
      button({ class: "quiet", "aria-label": "Zoom in" }, icon("plus"), () => zoom(2)),
    );
  }

  /** @param {Sight} sight */
  draw(sight) {
    const { history, root } = this.live;
    const width = this.axis.clientWidth;
    if (!root || !history.first || width <= 2 * INSET) return;
    const over = isFinished(root.status);
    const now = Math.max(history.last, over ? root.changed : clockNow());
    const whole = Math.max(now - history.first, 50);
    const span = whole / this.#zoom;
    const run = history.lane(sight.selected).spans.findLast(({ status }) => status === "running");
    this.#focus = run ? ((run.from + (run.to ?? now)) / 2 - history.first) / whole : 1;
    const offset = (whole - span) * this.#pan.valueAsNumber;
    const pen = new Pen(history.first + offset, span, width);
    // The picture covers only the rows in sight, and lines to other rows stop at its edge.
    const tall = (sight.end - sight.first) * sight.height;
    /** @param {string} id */
    const y = (id) => {
      const index = sight.index.get(id);
      return index === undefined
        ? undefined
        : Math.max(-60, Math.min(tall + 60, (index - sight.first + 0.5) * sight.height));
    };
    this.#drawAxis(pen, offset, span, tall);
    if (!over) pen.add("now", `M${pen.x(now)} 0V${tall}`);
    for (const { session } of sight.rows.slice(sight.first, sight.end)) {
      const lane = history.lane(session.id);
      const [own, parent, born] = [
        y(session.id) ?? 0,
        y(session.parent ?? ""),
        lane.spans[0]?.from,
      ];
      if (parent !== undefined && born) pen.add("spawn", `M${pen.x(born)} ${parent}V${own}`);
      drawLane(pen, lane, own, now);
      for (const mail of lane.sent) {
        const to = y(mail.to);
        const layer =
          session.id === sight.selected && mail.kind === "outcome" && mail.admitted
            ? "chosen"
            : layerOf(lane, mail);
        if (to !== undefined) pen.flight(layer, [mail.at, own], [mail.admitted ?? now, to]);
      }
    }
    Object.assign(this.picture.style, {
      top: `${sight.first * sight.height}px`,
      width: `${width}px`,
      height: `${tall}px`,
    });
    this.#paths.forEach((path, index) =>
      set(path, { d: [...(pen.marks.get(LAYERS[index] ?? "") ?? [])].join("") }),
    );
  }

  /**
   * @param {Pen} pen
   * @param {number} offset
   * @param {number} span
   * @param {number} tall
   */
  #drawAxis(pen, offset, span, tall) {
    const least = (span * TICK_GAP) / pen.width;
    const step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
    const ticks = [];
    for (let at = Math.ceil(offset / step) * step; at <= offset + span; at += step) {
      const x = pen.x(this.live.history.first + at);
      pen.add("rule", `M${x + 0.5} 0V${tall}`);
      if (x < pen.width - 24) ticks.push({ x, label: tickLabel(at) });
    }
    if (this.#ticks === JSON.stringify(ticks)) return;
    this.#ticks = JSON.stringify(ticks);
    fill(
      this.axis,
      ...ticks.map(({ x, label }) => {
        const tick = h("span", {}, label);
        tick.style.left = `${x}px`;
        return tick;
      }),
    );
  }
}

/**
 * @param {Lane} lane
 * @param {import("./history.js").Mail} mail
 */
function layerOf(lane, mail) {
  if (mail.kind !== "outcome") return "message";
  if (!mail.admitted) return "home-pending";
  return lane.endings.find((ending) => ending.at === mail.at)?.status === "completed"
    ? "home"
    : "home-failed";
}

/**
 * @param {Pen} pen
 * @param {Lane} lane
 * @param {number} y
 * @param {number} now
 */
function drawLane(pen, lane, y, now) {
  for (const { status, from, to } of lane.spans) pen.bar(status, from, to ?? now, y);
  for (const { status, at } of lane.endings) pen.dot(`end-${status}`, at, y);
  for (const { kind, at } of lane.inbox.values()) if (kind === "user") pen.dot("mail", at, y);
}
