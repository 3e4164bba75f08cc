// The frame of the page: logging in, and which screen shows.

import { mountAgent } from "./agent.js";
import { mountAgents } from "./agents.js";
import { loggedIn, login, logout } from "./api.js";
import { action, el, KeyedList, setText } from "./dom.js";
import { agentLink, lookOf } from "./format.js";
import { connect, disconnect, fleet, loadAgents, on, reconnect } from "./live.js";
import { mountNeeds } from "./needs.js";
import { forgetUnsent } from "./outbox.js";
import { mountSchedule } from "./schedule.js";
import { mountUsage } from "./usage.js";
import { act, announce, markCurrent, showText } from "./widgets.js";

const byId = (id) => document.getElementById(id);

// A screen's mount fills an element, and lets go of everything when signal aborts.
const screens = new Map([
  ["needs", { title: "Needs you", mount: mountNeeds }],
  ["agents", { title: "Agents", mount: mountAgents }],
  ["usage", { title: "Usage", mount: mountUsage }],
  ["schedule", { title: "Schedule", mount: mountSchedule }],
]);

let shown = null;
const scrolled = new Map();

function leaveScreen() {
  if (shown) scrolled.set(shown.path, scrollY);
  shown?.mounted.abort();
  shown = null;
  byId("screen").replaceChildren();
}

function pathParts() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return []; // a mangled address leads to the first screen
  }
}

function showScreen() {
  const first = shown === null;
  leaveScreen();
  const [asked, second = "", ...rest] = pathParts();
  const name = screens.has(asked) ? asked : "needs";
  const agent = name === "agents" ? second : "";
  shown = { path: location.hash, title: agent || screens.get(name).title, agent, mounted: new AbortController() };
  byId("login").hidden = true;
  byId("app").hidden = false;
  byId("app").classList.toggle("on-agent", agent !== "");
  markCurrent(byId("screens").children, `#/${name}`);
  connect(agent);
  if (agent) mountAgent(byId("screen"), shown.mounted.signal, agent, ...rest);
  else screens.get(name).mount(byId("screen"), shown.mounted.signal);
  drawFrame();
  if (first) return;
  scrollTo(0, scrolled.get(shown.path) ?? 0);
  if (!byId("screen").contains(document.activeElement)) byId("screen").focus({ preventScroll: true });
  announce(shown.title);
}

function showLogin(problem) {
  leaveScreen();
  disconnect();
  byId("app").hidden = true;
  byId("login").hidden = false;
  showText(byId("login-problem"), problem);
  document.title = "Log in · Hermits";
}

async function redeem(code) {
  try {
    await login(code);
    byId("login-link").value = "";
  } catch (error) {
    const problem = error.message.replace(/^./, (c) => c.toUpperCase()).replace(/\.?$/, ".");
    if (!loggedIn()) {
      if (error.status !== 401) byId("login-link").value = code; // it is still good
      return showLogin(problem);
    }
  }
  showScreen();
}

function route() {
  const code = location.hash.match(/^#login=(.*)/)?.[1];
  if (code === undefined) return loggedIn() ? showScreen() : showLogin();
  history.replaceState(null, "", "#/needs");
  redeem(code);
}

const awake = new KeyedList(byId("awake-list"), (agent) => agent.name, ({ name }) => {
  const state = el("span", { class: "unseen" });
  const link = el("a", { href: agentLink(name) }, el("span", { class: "clip" }, name), state);
  const update = (agent) => {
    link.dataset.tone = lookOf(agent).tone;
    link.title = lookOf(agent).label;
    link.ariaCurrent = name === shown.agent ? "page" : null;
    setText(state, link.title);
  };
  return { root: el("li", {}, link), update };
});

function drawFrame() {
  if (!shown) return;
  const waiting = fleet.needs?.length ?? 0;
  showText(byId("need-count"), waiting > 0 && String(waiting));
  document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${shown.title} · Hermits`;
  byId("unreachable").hidden = fleet.reachable !== false;
  byId("fleet-paused").hidden = !fleet.paused;
  const clustered = [...(fleet.agents?.values() ?? [])].some((agent) => agent.machine);
  setText(byId("paused-what"), clustered ? "This machine is paused." : "The fleet is paused.");
  byId("link-state").dataset.tone = fleet.reachable ? "good" : fleet.reachable === false ? "bad" : "plain";
  setText(byId("link-state"), fleet.reachable ? "Live" : fleet.reachable === false ? "Unreachable" : "Connecting");
  const some = [...(fleet.agents?.values() ?? [])].filter((agent) => !["hibernated", "down", "away"].includes(agent.state)).slice(0, 30);
  byId("awake").hidden = some.length === 0;
  awake.show(some);
}

let knownNeeds = null;

function announceNeeds() {
  if (!fleet.needs) return;
  const news = fleet.needs.filter((need) => knownNeeds && !knownNeeds.has(need.id));
  for (const need of news.slice(0, 3)) announce(`${need.agent || "The fleet"} needs you: ${need.title}`);
  knownNeeds = new Set(fleet.needs.map((need) => need.id));
}

on("agents needs link", undefined, drawFrame);
on("needs", undefined, announceNeeds);

byId("skip").addEventListener("click", () => byId("screen").focus());
byId("reconnect").addEventListener("click", reconnect);
byId("resume-fleet").addEventListener("click", action(async () => {
  await act("api/resume");
  await loadAgents();
}));
byId("logout").addEventListener("click", action(async () => {
  if (!confirm("Log out? You will need a new link to log in again.")) return;
  await logout();
  forgetUnsent();
  showLogin();
}));
byId("login-form").addEventListener("submit", action(() => redeem(byId("login-link").value.trim().replace(/^.*#login=/, ""))));

addEventListener("keydown", (event) => {
  const field = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !field || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  field.focus();
});
addEventListener("loggedout", () => showLogin("This browser's login has ended."));
// Another tab may have logged in or out.
addEventListener("storage", () => loggedIn() !== (shown !== null) && route());
addEventListener("hashchange", route);
history.scrollRestoration = "manual";
route();
