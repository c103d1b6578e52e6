// Line icons, drawn on a grid of 24.

import { svg } from "./dom.js";

/** @type {(x: number, y: number, radius: number) => string} */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const paths = {
  overview: "M4 4h6.5v9H4zM13.5 4H20v5h-6.5zM13.5 12H20v8h-6.5zM4 16h6.5v4H4z",
  chat: "M6 5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-6l-4 3.5V17H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2z",
  memories: "M12 4l8.5 4.2L12 12.4 3.5 8.2zM3.5 12.2l8.5 4.2 8.5-4.2M3.5 16.2l8.5 4.2 8.5-4.2",
  map: `${ring(5.5, 12, 2.5)}${ring(19, 5, 2)}${ring(19, 12, 2)}${ring(19, 19, 2)}M8 12h9M8 12c5 0 3-7 9-7M8 12c5 0 3 7 9 7`,
  profile: `M4 5h16v14H4z${ring(9, 11, 2)}M6 16c1-2.5 5-2.5 6 0M14.5 10H17M14.5 14H17`,
  timeline: `${ring(6, 6, 2)}${ring(6, 18, 2)}M6 8v8M11 6h9M11 18h9M11 12h6`,
  documents: "M6 3.5h8l4 4v13H6zM14 3.5v4h4M9 12h6M9 16h6",
  graph: `${ring(6, 7, 2.5)}${ring(18, 8, 2.5)}${ring(11, 18, 2.5)}M8.5 7.2l7 .6M7 9.3l3 6.4M16.6 10l-4.2 6`,
  reminders: "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15zM10 21h4",
  more: `${ring(5, 12, 1)}${ring(12, 12, 1)}${ring(19, 12, 1)}`,
  heartbeat: "M3 12h4l2.5-7 5 14 2.5-7h4",
  identity: `${ring(12, 8, 4)}M4.5 20c1-4 4-5.5 7.5-5.5s6.5 1.5 7.5 5.5`,
  theme: `${ring(12, 12, 8)}M12 4v16M12 8h6.5M12 12h8M12 16h6.5`,
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  close: "M6 6l12 12M18 6L6 18",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  shield: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6z",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: paths[name] }));
}
