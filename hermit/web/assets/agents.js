// Agents: what each is doing.

import { agentControls } from "./controls.js";
import { action, fromTemplate, KeyedList, setText } from "./dom.js";
import { agentLink, compact, count, dollars, joined, lookOf, matcher, relative, spending, stateOf, states } from "./format.js";
import { fleet, loadAgents, on } from "./live.js";
import { act, chips, PagedList, showEmpty, showState, unread } from "./widgets.js";

// The search and the length of the list outlast a visit to an agent.
const kept = { search: "", state: "all", limit: 0 };

function sinceText({ state, since }) {
  const verb = { idle: "Active", hibernated: "Hibernated", running: "Began", away: "Last seen" }[state];
  return since && verb ? `${verb} ${relative(since)}` : "";
}

function agentRow({ name }) {
  const row = fromTemplate("agent-row");
  row.name.textContent = name;
  row.name.href = agentLink(name);
  const fitControls = agentControls(row.actions, name);
  const update = (agent) => {
    const tool = agent.state === "running" && agent.tool;
    const approval = fleet.needs?.find((need) => need.agent === name && need.kind === "approval");
    setText(row.where, joined(agent.host, agent.machine));
    showState(row.state, lookOf(agent));
    setText(row.now, agent.trouble || tool || approval?.title || agent.note || agent.tool || sinceText(agent));
    row.now.title = row.now.textContent;
    row.now.dataset.kind = agent.trouble ? "trouble" : tool ? "tool" : "";
    setText(row.queue, agent.queue ? String(agent.queue) : "");
    setText(row.context, agent.context_tokens ? compact(agent.context_tokens) : "");
    setText(row.today, spending(agent.today));
    fitControls(agent);
  };
  return { root: row.root, update };
}

export function mountAgents(element, signal) {
  const view = fromTemplate("agents");
  const list = new PagedList(new KeyedList(view.list, (agent) => agent.name, agentRow), view.more, 40);
  const rank = new Map([...states.keys()].map((state, i) => [state, i]));
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;
  let places = new Map();

  // Rows keep their places while someone points at them, so that a press never meets another agent.
  const sorted = (agents) => {
    if (view.list.matches(":hover, :has(:focus-visible)") && agents.every((agent) => places.has(agent.name))) {
      return agents.sort((a, b) => places.get(a.name) - places.get(b.name));
    }
    agents.sort((a, b) => rank.get(stateOf(a)) - rank.get(stateOf(b)) || byName(a.name, b.name));
    places = new Map(agents.map((agent, i) => [agent.name, i]));
    return agents;
  };

  const draw = () => {
    const all = sorted([...(fleet.agents?.values() ?? [])]);
    const matches = matcher(kept.search);
    const found = all.filter((a) => matches(a.name, a.host, a.machine, stateOf(a), a.tool, a.note, a.trouble));
    const shown = found.filter((agent) => kept.state === "all" || stateOf(agent) === kept.state);
    const present = new Set(all.map(stateOf)).add(kept.state);
    const filters = [...states].filter(([value]) => present.has(value))
      .map(([value, { label }]) => ({ value, label, count: found.filter((agent) => stateOf(agent) === value).length }));
    showFilters([{ value: "all", label: "All", count: found.length }, ...filters], kept.state);

    const spent = all.reduce((sum, agent) => sum + agent.today.cost_usd, 0);
    setText(view.summary, all.length > 0 ? joined(count(all.length, "agent"), spent > 0 && `${dollars(spent)} today`) : "");
    view.toolbar.hidden = all.length === 0;
    view.pauseAll.hidden = all.length === 0 || fleet.paused;
    setText(view.pauseLabel, all.some((agent) => agent.machine) ? "Pause this machine" : "Pause all");
    view.table.hidden = shown.length === 0;
    const none = all.length === 0
      ? { icon: "agents", title: "No agents yet", text: "Make one with `hermitctl new NAME`, and it shows up here." }
      : { icon: "search", title: "No agent matches", text: "The search looks at names, hosts, machines, states and what each agent is doing." };
    showEmpty(view.empty, fleet.agents ? shown.length === 0 && none : unread(fleet.agentsError));
    list.show(shown);
    return shown;
  };

  const narrow = (change) => {
    Object.assign(kept, change);
    list.rewind();
    setText(view.found, `${count(draw().length, "agent")} found`);
  };
  const showFilters = chips(view.filters, (state) => narrow({ state }));
  view.search.value = kept.search;
  view.search.addEventListener("input", () => narrow({ search: view.search.value }));
  view.search.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && view.list.querySelector("a")?.click());
  view.list.addEventListener("mouseleave", draw);
  view.pauseAll.addEventListener("click", action(async () => {
    await act("api/pause");
    await loadAgents();
  }));

  list.limit = kept.limit || list.limit;
  list.growOnScroll(signal);
  signal.addEventListener("abort", () => (kept.limit = list.limit));
  on("agents needs link tick", signal, draw);
  draw();
  element.append(view.root);
}
