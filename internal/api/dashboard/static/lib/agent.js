// The agent's state as hexisd sends it, and the gauges that show it.

import { h, svg } from "./dom.js";
import { capitalised, percent, relative } from "./format.js";
import { meter } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Problem } from "./api.js" */

/** @typedef {{ name: string, user: string, is_configured: boolean, model: string | null, obstacle: Problem | null }} Agent */

/**
 * The view heartbeat_state.
 * @typedef {object} Pulse
 * @property {string} state
 * @property {string | null} obstacle
 * @property {string | null} hint
 * @property {string} agent_name
 * @property {number} current_energy
 * @property {number} max_energy
 * @property {string} mood
 * @property {number} valence
 * @property {number} arousal
 * @property {Record<string, number>} drives
 * @property {string | null} next_heartbeat_at
 * @property {string | null} last_error
 * @property {string | null} delivery_error
 * @property {boolean} is_paused
 * @property {string | null} paused_at
 * @property {string | null} pause_reason
 */

/** @type {(name: string, value: Content, note: Content, picture?: Content) => HTMLElement} */
export const tile = (name, value, note, picture) =>
  h(
    "section",
    { class: "card tile" },
    h("h2", {}, name),
    h("p", { class: "figure" }, value),
    picture,
    h("p", { class: "note" }, note),
  );

/** @param {string} origin of a message in the outbox */
export const messageTitle = (origin) =>
  ({ reminder: "Reminder", pause: "Why the heartbeat was paused", last_will: "Its last will" })[origin] ?? "To you";

/**
 * Without an agent, the pulse holds only the numbers that one would start with.
 * @param {Pulse} pulse
 */
export const isAlive = ({ state }) => state !== "unconfigured" && state !== "terminated";

/** @param {Pulse} pulse */
export function nextBeat(pulse) {
  if (pulse.state === "running") return "A beat is running";
  if (!pulse.next_heartbeat_at) return capitalised(pulse.obstacle ?? pulse.state);
  return Date.parse(pulse.next_heartbeat_at) < Date.now() + 60_000
    ? "A beat is due"
    : `Next beat ${relative(pulse.next_heartbeat_at)}`;
}

/** @param {Pulse} pulse */
export function energyTile(pulse) {
  const energy = [String(Math.floor(pulse.current_energy * 10) / 10), h("small", {}, ` of ${pulse.max_energy}`)];
  return tile("Energy", energy, nextBeat(pulse), meter("Energy", pulse.current_energy / (pulse.max_energy || 1)));
}

/**
 * The wave is taller and quicker as arousal rises, and its colour follows valence.
 * @param {Pulse} pulse
 */
export function moodTile({ mood, valence, arousal }) {
  const points = Array.from(
    { length: 101 },
    (_, x) => `${x * 2},${8 + Math.sin(x * (0.19 + arousal * 0.4)) * (2.5 + arousal * 4)}`,
  );
  const wave = svg(
    "svg",
    {
      class: "wave",
      viewBox: "0 0 200 16",
      preserveAspectRatio: "none",
      "aria-hidden": "true",
      "data-hue": valence <= -0.2 ? "worldview" : "semantic",
    },
    svg("polyline", { points: points.join(" ") }),
  );
  const levels = [h("span", {}, `Valence ${valence.toFixed(2)}`), h("span", {}, `Arousal ${arousal.toFixed(2)}`)];
  return tile("Mood", capitalised(mood), levels, wave);
}

/** @param {Pulse} pulse */
export function drivesTile({ drives }) {
  const rows = Object.entries(drives)
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, level]) => [h("span", {}, capitalised(name)), meter(name, level), h("span", {}, percent(level))]);
  return h("section", { class: "card tile wide" }, h("h2", {}, "Drives"), h("div", { class: "drives" }, rows));
}
