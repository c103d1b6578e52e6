// The frame around every page: navigation, the pickers, the theme and the health banner.

import { get } from "./lib/api.js";
import { toastFailure } from "./lib/dialog.js";
import { h, slot } from "./lib/dom.js";
import { showTimesIn } from "./lib/format.js";
import { startHealthChecks, watchHealth } from "./lib/health.js";
import { icon } from "./lib/icons.js";
import { Pickers } from "./lib/pickers.js";
import { href, keptHere, place } from "./lib/place.js";
import { failure, notice } from "./lib/widgets.js";
import { chatPage } from "./pages/chat.js";
import { documentsPage } from "./pages/documents.js";
import { graphPage } from "./pages/graph.js";
import { heartbeatPage } from "./pages/heartbeat.js";
import { identityPage } from "./pages/identity.js";
import { mapPage } from "./pages/map.js";
import { memoriesPage } from "./pages/memories.js";
import { overviewPage } from "./pages/overview.js";
import { profilePage } from "./pages/profile.js";
import { remindersPage } from "./pages/reminders.js";
import { timelinePage } from "./pages/timeline.js";

/** @import { Kept, Visit } from "./lib/place.js" */
/** @import { Problem } from "./lib/api.js" */
/** @import { IconName } from "./lib/icons.js" */

/**
 * A page's name is also its icon's. One that is about the agent has no use for a scope.
 * @typedef {{ title: string, render: (visit: Visit) => Promise<Node>, isAgents?: boolean }} Page
 * @type {Map<string, Page>}
 */
const pages = new Map([
  ["overview", { title: "Overview", render: overviewPage }],
  ["chat", { title: "Chat", render: chatPage }],
  ["memories", { title: "Memories", render: memoriesPage }],
  ["profile", { title: "Profile", render: profilePage }],
  ["timeline", { title: "Timeline", render: timelinePage }],
  ["documents", { title: "Documents", render: documentsPage }],
  ["map", { title: "Mind map", render: mapPage }],
  ["graph", { title: "Graph", render: graphPage }],
  ["reminders", { title: "Reminders", render: remindersPage }],
  ["heartbeat", { title: "Heartbeat", render: heartbeatPage, isAgents: true }],
  ["identity", { title: "Identity", render: identityPage, isAgents: true }],
]);
const tabsOnPhone = 4;

const tabs = navigation();
const pickers = new Pickers();
const main = h("main", { tabindex: "-1" });
const banner = slot((/** @type {Problem[]} */ problems) => problems.map((problem) => notice(problem)), {
  class: "banner",
  role: "status",
});
let leaving = new AbortController();
/** @type {Kept} of the page on show */
let shown = {};

/** On a phone, the tabs that do not fit are under More. */
function navigation() {
  const links = [...pages].map(([name, { title }]) =>
    h("a", { href: href(name) }, icon(/** @type {IconName} */ (name)), h("span", {}, title)),
  );
  const rest = h("div", { id: "more-tabs", popover: true }, links.slice(tabsOnPhone));
  rest.addEventListener("click", () => rest.togglePopover(false));
  const more = h("button", { popovertarget: rest.id }, icon("more"), h("span", {}, "More"));
  return h("nav", { class: "tabs", "aria-label": "Pages" }, links.slice(0, tabsOnPhone), more, rest);
}

/** The parts of the page that scroll, in an order that is the same each time it is drawn. */
const scrollers = () => [main, ...main.querySelectorAll(".split > .page, .explorer > .pane, .scroller")];

async function showPage() {
  if (!main.ariaBusy) shown.scrolls = scrollers().map((part) => part.scrollTop);
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [here, kept] = [place(), keptHere()];
  const name = pages.has(here.page) ? here.page : "overview";
  const page = /** @type {Page} */ (pages.get(name));

  document.title = `${page.title} · Hexis`;
  for (const tab of tabs.querySelectorAll("a")) tab.ariaCurrent = tab.hash === href(name) ? "page" : null;
  pickers.follow(!page.isAgents, signal);
  // Until it is replaced, the page on show may be another scope's.
  main.ariaBusy = "true";
  main.inert = true;
  const content = await get("time-zone", { scope: page.isAgents ? "default" : here.scope }, signal)
    .then(showTimesIn)
    .then(() => page.render({ params: here.params, signal, kept }))
    .catch((error) => failure(error, showPage));
  if (signal.aborted) return;

  main.ariaBusy = null;
  main.inert = false;
  main.replaceChildren(content);
  shown = kept;
  for (const [i, part] of scrollers().entries()) part.scrollTop = kept.scrolls?.[i] ?? 0;
  if (document.activeElement?.matches("select")) return;
  // On a touch screen, a focused field would bring up the keyboard unasked.
  const field = matchMedia("(pointer: coarse)").matches ? null : main.querySelector("textarea");
  (field ?? main).focus({ preventScroll: true });
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme || system) === "dark" ? "light" : "dark";
  // Choosing what the system has goes back to following it.
  localStorage.setItem("theme", dataset.theme === system ? "" : dataset.theme);
}

/** @param {KeyboardEvent} event */
function searchOnSlash(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  const focusSearch = () => document.getElementById("query")?.focus();
  if (place().page === "memories") {
    focusSearch();
  } else {
    history.pushState(null, "", href("memories"));
    showPage().then(focusSearch);
  }
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
document.body.replaceChildren(
  h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the page"),
  h(
    "header",
    { class: "rail" },
    h(
      "a",
      { class: "brand", href: href("overview") },
      h("img", { src: "assets/icon.svg", alt: "Hexis" }),
      h("span", { "aria-hidden": "true" }, "Hexis"),
    ),
    tabs,
    pickers.node,
    h(
      "button",
      { class: "quiet theme", "aria-label": "Switch theme", onclick: toggleTheme },
      icon("theme"),
      h("span", {}, "Switch theme"),
    ),
  ),
  h("div", { class: "workspace" }, banner.node, main),
);

addEventListener("popstate", showPage);
addEventListener("keydown", searchOnSlash);
// Every action's failure ends here, so that none is silent.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toastFailure(event.reason);
});
showPage();
watchHealth(({ problems }) => banner.show(problems));
startHealthChecks();
