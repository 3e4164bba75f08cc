// The one stream of events from the fleet, and what every screen needs of it.

import { get, request, serverEvents } from "./api.js";

// The fleet pings more often than this.
const silenceLimit = 50_000;

const events = new EventTarget();

// on listens, until signal aborts, for an event of the fleet or for one of these:
// "link" (reachable has changed), "fresh" (fetch again, since events may have
// been missed), "agents" and "needs" (those have changed), "tick" (time has passed).
export function on(types, signal, listener) {
  for (const type of types.split(" ")) events.addEventListener(type, (event) => listener(event.detail), { signal });
}

export const emit = (type, detail) => events.dispatchEvent(new CustomEvent(type, { detail }));

// serially makes a function that never runs twice at once. Calls during a run lead to one more.
export function serially(work) {
  let last = Promise.resolve();
  let next = null;
  const start = () => {
    next = null;
    return work();
  };
  return () => (next ??= last = last.then(start, start));
}

// Agents and needs are null until they have been read, and reachable until the first try.
export const fleet = { reachable: null, agents: null, agentsError: null, paused: false, needs: null, needsError: null };

export const loadNeeds = serially(async () => {
  try {
    fleet.needs = (await get("api/needs?tree=1")).needs ?? [];
    fleet.needsError = null;
  } catch (error) {
    fleet.needsError = error;
  }
  emit("needs");
});

// Changes that came while the list was on its way, which may be older than they are.
let meanwhile = null;

export const loadAgents = serially(async () => {
  meanwhile = [];
  try {
    const { agents, paused } = await get("api/agents");
    Object.assign(fleet, { agents: new Map(agents?.map((a) => [a.name, a])), paused, agentsError: null });
    for (const change of meanwhile) change();
  } catch (error) {
    fleet.agentsError = error;
  }
  meanwhile = null;
  emit("agents");
});

let drawing = false;

// changeAgents tells of a burst of changes once.
function changeAgents(change) {
  meanwhile?.push(change);
  change();
  if (drawing) return;
  drawing = true;
  setTimeout(() => {
    drawing = false;
    emit("agents");
  });
}

function handle({ type, data }) {
  switch (type) {
    case "ready":
    case "reload":
      setReachable(true);
      loadNeeds();
      loadAgents();
      return emit("fresh");
    case "agent":
      return changeAgents(() => fleet.agents?.set(data.name, data));
    case "removed":
      return changeAgents(() => fleet.agents?.delete(data.agent));
    case "changed":
      if (data.what === "needs") return loadNeeds();
      return data.what === "agents" ? loadAgents() : emit(`changed:${data.what}`);
    default:
      return emit(type, data);
  }
}

function setReachable(reachable) {
  if (fleet.reachable === reachable) return;
  fleet.reachable = reachable;
  emit("link");
}

let wanted = false;
let followed = "";
let stream = null;
let retry = 0;
let failures = 0;

// reconnect replaces the stream. A hidden tab has none, since a browser opens
// only six connections to one address.
export async function reconnect() {
  clearTimeout(retry);
  stream?.abort();
  stream = null;
  if (!wanted || document.hidden) return;
  const mine = (stream = new AbortController());
  let silence = setTimeout(() => mine.abort(), 10_000);
  try {
    const query = followed ? `?tree=1&agent=${encodeURIComponent(followed)}` : "";
    for await (const event of serverEvents(await request(`api/events${query}`, { signal: mine.signal }))) {
      if (stream !== mine) break;
      clearTimeout(silence);
      silence = setTimeout(() => mine.abort(), silenceLimit);
      failures = 0;
      handle(event);
    }
  } catch (error) {
    if (stream === mine && followed && [400, 404].includes(error.status)) followed = ""; // there is no such agent
  }
  clearTimeout(silence);
  mine.abort();
  if (stream !== mine) return;
  // One break is tried again at once, and is not worth a warning.
  if (failures > 0) setReachable(false);
  retry = setTimeout(reconnect, Math.min(500 * failures++, 4000));
}

// connect keeps the stream open, with the entries of agent unless that is empty.
export function connect(agent) {
  if (wanted && agent === followed) return;
  wanted = true;
  followed = agent;
  if (document.hidden) loadNeeds();
  reconnect();
}

export function disconnect() {
  wanted = false;
  Object.assign(fleet, { reachable: null, agents: null, needs: null });
  reconnect();
}

document.addEventListener("visibilitychange", reconnect);
addEventListener("online", reconnect);
addEventListener("offline", reconnect);
setInterval(() => {
  if (!wanted) return;
  if (document.hidden || fleet.needsError) loadNeeds(); // a hidden tab has the count in its title
  if (document.hidden) return;
  if (fleet.agentsError) loadAgents();
  emit("tick");
}, 30_000);
