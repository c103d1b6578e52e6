// One turn of a chat, as it comes or as it was stored: what was said, the tools that ran, the memories, and how it ended.

import { h } from "./dom.js";
import { counted, spaced } from "./format.js";
import { markdown } from "./markdown.js";
import { memoryList } from "./memory.js";
import { notice } from "./widgets.js";

/** @import { Answer } from "./answer.js" */
/** @import { ChatEvent } from "./api.js" */

/**
 * @typedef {{ id: string, name?: string, arguments?: string }} Call
 * @typedef {{ role: string, status: string, is_partial: boolean, content?: string, tool_calls?: Call[] | null,
 *   tool_call_id?: string | null }} Message
 * @typedef {{ key: string | null, messages: Message[], memories: import("./memory.js").Card[], forgotten: number }} Turn
 */

/** @type {(role: string, text: string) => HTMLElement} */
const speech = (role, text) => h("div", { class: `speech ${role}`, dir: "auto" }, role === "assistant" ? markdown(text) : text);

/**
 * A turn of which only the question is known.
 * @param {Answer} answer
 * @returns {Turn}
 */
export function unanswered({ request }) {
  const question = { role: "user", status: "current", is_partial: false, content: request.message };
  return { key: request.idempotency_key, messages: [question], memories: [], forgotten: 0 };
}

/** @param {ChatEvent} event */
export function eventPart(event) {
  switch (event.type) {
    case "text":
      return speech("assistant", event.text ?? "");
    case "tool": {
      const { name, output, error } = event.tool;
      return toolUse(name, event.tool.arguments, error?.message ?? JSON.stringify(output) ?? "", Boolean(error));
    }
    case "warning":
      return notice(event.warning);
    default:
      return null;
  }
}

/** @param {Turn} turn */
export function messageParts({ messages }) {
  const calls = messages.flatMap((message) => message.tool_calls ?? []);
  return messages.flatMap(({ role, status, content, tool_call_id, is_partial }, i) => {
    if (content === undefined) return role !== "tool" && speech(`${role} gone`, `This message was ${status}.`);
    if (role !== "tool") {
      const wasTriedAgain = is_partial && i < messages.length - 1;
      return [content !== "" && speech(role, content), wasTriedAgain && h("p", { class: "note" }, "That was cut short.")];
    }
    // Providers may use one id for several calls, whose results then come in order.
    const index = calls.findIndex(({ id }) => id === tool_call_id);
    const [call] = calls.splice(Math.max(0, index), 1);
    return toolUse(call?.name ?? "a tool", call?.arguments ?? "", content, content.startsWith("Error: ")); // as agent.Refuse writes it
  });
}

/**
 * What a stored turn lacks, if it does not end with a whole answer.
 * @param {Turn} turn
 */
export function shortfall({ messages }) {
  const last = messages.at(-1);
  if (last?.content === undefined) return undefined;
  if (last.is_partial) return { message: "this answer was cut short" };
  return last.role === "assistant" && !last.tool_calls ? undefined : { message: "no answer came" };
}

/**
 * @param {string} name
 * @param {string} input
 * @param {string} output
 * @param {boolean} hasFailed
 */
function toolUse(name, input, output, hasFailed) {
  const summary = h("summary", {}, hasFailed ? `Tried ${spaced(name)}, which failed` : `Used ${spaced(name)}`);
  return h("details", { class: "tool" }, summary, h("pre", {}, input), h("pre", {}, output));
}

/**
 * The memories are recorded with the reply, so without one nothing can be said of them.
 * @param {Turn} turn
 */
export function grounds({ messages, memories, forgotten }) {
  if (!messages.some(({ role, content }) => role === "assistant" && content !== undefined)) return null;
  const since = forgotten > 0 && `Forgotten since: ${counted(forgotten, "memory", "memories")} behind this answer.`;
  if (memories.length === 0) return h("p", { class: "grounds note" }, since || "No stored memory is behind this answer.");
  const summary = h("summary", {}, `${counted(memories.length, "memory", "memories")} behind this answer`);
  return h(
    "details",
    // The transcript grows upwards, which would carry the start of a long list out of sight.
    { class: "grounds", ontoggle: () => summary.scrollIntoView({ block: "nearest" }) },
    summary,
    memoryList(memories),
    since && h("p", { class: "note" }, since),
  );
}
