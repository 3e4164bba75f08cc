// Stopping, pausing, hibernating and waking an agent.

import { agentPath } from "./api.js";
import { action, el, icon } from "./dom.js";
import { act } from "./widgets.js";

export const inTurn = (agent) => ["running", "stuck", "waiting"].includes(agent.state);
const asleep = (agent) => agent.state === "hibernated";

// Another machine's agent can only be stopped from here, and only while that machine answers.
const reaches = (agent, verb) => !agent.remote || (agent.state !== "away" && ["interrupt", "stop"].includes(verb));
const verbsFor = (agent) => verbs.filter(({ verb, fits }) => fits(agent) && reaches(agent, verb));

// The first that is quick and fits gets a button of its own.
const verbs = [
  { verb: "resume", label: "Resume", icon: "play", help: "Go on with the messages that wait", fits: (agent) => agent.paused, quick: () => true },
  { verb: "interrupt", label: "Stop", icon: "stop", help: "End the turn. Background jobs go on", fits: inTurn, quick: (agent) => agent.state !== "waiting" },
  { verb: "stop", label: "Stop everything", icon: "close", help: "End the turn and the background jobs", fits: (agent) => !asleep(agent) },
  { verb: "pause", label: "Pause", icon: "pause", help: "Keep new messages waiting", fits: (agent) => !agent.paused && agent.mode !== "pane" },
  { verb: "wake", label: "Wake", icon: "sun", help: "Start it ahead of its next message", fits: asleep, quick: () => true },
  { verb: "hibernate", label: "Hibernate", icon: "moon", help: "End its processes until its next message", fits: (agent) => !asleep(agent) },
];

function openMenu(agent, button) {
  const item = ({ verb, label, icon: name, help }) => {
    const onclick = action(() => {
      menu.close();
      return act(agentPath(agent.name, `/${verb}`));
    });
    return el("button", { onclick }, icon(name), el("span", {}, el("strong", {}, label), el("span", { class: "muted small" }, help)));
  };
  const menu = el("dialog", { class: "menu", "aria-label": `Actions for ${agent.name}`, onclose: () => menu.remove(), onclick: (event) => event.target === menu && menu.close() },
    el("div", {}, el("p", { class: "label clip" }, agent.name), verbsFor(agent).map(item)));
  document.body.append(menu);
  menu.showModal();
  addEventListener("hashchange", () => menu.close(), { once: true });
  const { bottom, right } = button.getBoundingClientRect();
  menu.style.setProperty("--top", `${Math.min(bottom + 4, innerHeight - menu.offsetHeight - 8)}px`);
  menu.style.setProperty("--right", `${document.documentElement.clientWidth - right}px`);
}

// agentControls fills parent with buttons, and returns a function that fits them to the agent.
export function agentControls(parent, name) {
  let current, offered;
  const quick = el("button", { class: "quick", hidden: true, onclick: action(() => act(agentPath(name, `/${offered.verb}`))) });
  const more = el("button", { class: "quiet square", "aria-label": `Actions for ${name}`, "aria-haspopup": "dialog", onclick: () => openMenu(current, more) }, icon("more"));
  parent.append(quick, more);
  return (agent) => {
    current = agent;
    const fitting = verbsFor(agent);
    const best = fitting.find((verb) => verb.quick?.(agent));
    more.hidden = fitting.length === 0;
    if (best === offered) return;
    offered = best;
    if (!best && document.activeElement === quick) more.focus({ preventScroll: true });
    quick.hidden = !best;
    if (!best) return;
    quick.replaceChildren(icon(best.icon), best.label);
    quick.ariaLabel = `${best.label} ${name}`;
  };
}
