// Each status has a shape of its own, so that colour is never the only sign.

import { svg } from "./dom.js";

const RING = "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11";

const PATHS = {
  queued: RING,
  running: "M8 4.75a3.25 3.25 0 1 0 0 6.5a3.25 3.25 0 1 0 0-6.5",
  waiting: RING,
  paused: "M5.75 4v8M10.25 4v8",
  finalizing: `${RING}M5.5 8h5`,
  completed: "M3.25 8.5l3.25 3.25l6.25-7",
  failed: "M4 4l8 8M12 4l-8 8",
  cancelled: `${RING}M4.25 11.75l7.5-7.5`,
  timed_out: `${RING}M8 5v3.25l2 1.25`,
  partly: "M8 3.5v5.5M8 12.25v.25",
  widen: "M5 5L2 8l3 3M11 5l3 3l-3 3M2.5 8h11",
  back: "M10 3.5L5.5 8l4.5 4.5",
  forward: "M6 3.5L10.5 8L6 12.5",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  const attributes = { class: `icon ${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
