// One agent: its conversation, its earlier ones and its browser.

import { agentPath, get } from "./api.js";
import { agentControls } from "./controls.js";
import { mountConversation } from "./conversation.js";
import { el, fromTemplate, icon, KeyedList, setText } from "./dom.js";
import { agentLink, compact, dayAndTime, joined, lookOf, spending } from "./format.js";
import { fleet, on, serially } from "./live.js";
import { markCurrent, showEmpty, showState, showText, unread } from "./widgets.js";

function conversationRow(name, { id }) {
  const [words, facts, mark] = [el("strong", { class: "clip" }), el("span", { class: "clip muted small" }), el("span", { class: "pill" })];
  const link = el("a", {}, el("span", { class: "who" }, words, facts), mark, icon("next"));
  const update = ({ first_words, used, current, elsewhere }) => {
    link.href = agentLink(name, current ? "" : `/history/${encodeURIComponent(id)}`);
    setText(words, first_words || "No words yet");
    setText(facts, joined(dayAndTime(used), id.slice(0, 8), elsewhere && `stored in ${elsewhere}`));
    showState(mark, current && { label: "Current", tone: "accent" });
  };
  return { root: el("li", {}, link), update };
}

function mountHistory(element, signal, name) {
  const [empty, rows] = [el("div"), el("ul", { class: "plain card history", hidden: true })];
  const list = new KeyedList(rows, (c) => c.id, (c) => conversationRow(name, c));
  const load = serially(async () => {
    try {
      const conversations = (await get(agentPath(name, "/conversations"), { signal })).conversations ?? [];
      list.show(conversations);
      rows.hidden = conversations.length === 0;
      showEmpty(empty, rows.hidden && { icon: "chat", title: "No conversations yet", text: "The first message begins one, and `/reset` another. You can come back to any of them here." });
    } catch (error) {
      if (rows.hidden) showEmpty(empty, unread(error));
    }
  });
  showEmpty(empty, unread());
  on("fresh", signal, load);
  on("entry", signal, (entry) => entry.kind === "end" && load());
  load();
  element.append(el("div", { class: "scroller" }, el("div", { class: "thread" }, empty, rows)));
}

async function mountItsBrowser(element, signal, name) {
  const place = el("div", { class: "browser-place" });
  element.append(place);
  try {
    const { mountBrowser } = await import("./browser.js");
    if (!signal.aborted) signal.addEventListener("abort", mountBrowser(place, name));
  } catch {
    showEmpty(place, { icon: "alert", title: "The browser view could not be loaded", text: "Reload the page once the fleet can be reached." });
  }
}

export function mountAgent(element, signal, name, tab = "", session = "") {
  const view = fromTemplate("agent");
  const tabs = [["", "Conversation"], ["/history", "History"], ["/browser", "Browser"]];
  view.name.textContent = name;
  view.tabs.append(...tabs.map(([path, label]) => el("a", { href: agentLink(name, path) }, label)));
  markCurrent(view.tabs.children, agentLink(name, tab && `/${tab}`));
  const fitControls = agentControls(view.actions, name);
  const missing = el("div");
  view.body.before(missing);

  const draw = () => {
    const agent = fleet.agents?.get(name);
    const gone = Boolean(fleet.agents) && !agent;
    showEmpty(missing, gone && { icon: "search", title: "There is no such agent", text: "It may have been removed, or be on a machine that is away." });
    view.body.hidden = view.tabs.hidden = gone;
    view.actions.hidden = !agent;
    showState(view.state, agent && lookOf(agent));
    showText(view.trouble, agent?.trouble);
    if (!agent) return;
    const { host, machine, context_tokens, queue, today } = agent;
    setText(view.facts, joined(host, machine, context_tokens && `${compact(context_tokens)} context`, spending(today) && `${spending(today)} today`, queue && `${queue} queued`));
    fitControls(agent);
  };
  on("agents", signal, draw);
  draw();
  element.append(view.root);
  if (tab === "browser") mountItsBrowser(view.body, signal, name);
  else if (tab === "history" && !session) mountHistory(view.body, signal, name);
  else mountConversation(view.body, signal, name, session);
}
