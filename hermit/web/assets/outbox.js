// Messages on their way to the fleet. Each is stored before it is sent, and is
// sent with the same key until the fleet answers, so none is lost or counted twice.

import { agentPath, loggedIn, post } from "./api.js";
import { toast } from "./dom.js";
import { emit, on, serially } from "./live.js";

// Each message has an item of its own, so that two tabs never overwrite each other.
const messagePrefix = "hermit.unsent.";
const draftPrefix = "hermit.draft.";

// After this long its writer may have changed their mind, and is asked.
const staleAfter = 60 * 60_000;

const storedUnder = (prefix) => Object.keys(localStorage).filter((name) => name.startsWith(prefix));
const read = (name) => JSON.parse(localStorage.getItem(name));

function store(message) {
  localStorage.setItem(messagePrefix + message.key, JSON.stringify(message));
  emit("outbox");
}

// unsent returns the messages, oldest first. One with a problem waits for the person.
export const unsent = () => storedUnder(messagePrefix).map((name) => read(name)).filter(Boolean).sort((a, b) => a.time - b.time);

export function discard(message) {
  localStorage.removeItem(messagePrefix + message.key);
  emit("outbox");
}

// send takes {text, files, queue} or {text, button}. It throws if the message cannot be stored.
export function send(agent, content) {
  // Not randomUUID, which plain HTTP lacks.
  const key = crypto.getRandomValues(new BigUint64Array(2)).join("-");
  resend({ ...content, agent, key });
}

export function resend(message) {
  store({ ...message, time: Math.max(Date.now(), (unsent().at(-1)?.time ?? 0) + 1), problem: undefined });
  flush();
}

// deliver returns false if the message has to be tried again.
async function deliver(message) {
  const { agent, key, text, files, queue, button } = message;
  const note = (change) => localStorage.getItem(messagePrefix + key) && store({ ...message, ...change });
  if (Date.now() - message.time > staleAfter) {
    note({ problem: "The fleet has not confirmed this for over an hour." });
    return true;
  }
  try {
    const body = button ? { key, button } : { key, text, queue, files: files.map((file) => file.id) };
    const receipt = await post(agentPath(agent, "/chat"), body, { signal: AbortSignal.timeout(30_000) });
    emit("sent", { ...message, id: receipt.id });
    discard(message);
  } catch (error) {
    if (error.uncertain !== false || [401, 429].includes(error.status)) {
      note({ delay: error.status ? error.message : "Trying again…" });
      return false;
    }
    note({ problem: error.message });
    toast(`Your message to ${agent} was not sent: ${error.message}`, { bad: true });
  }
  return true;
}

let retry = 0;

const flush = serially(async () => {
  clearTimeout(retry);
  const blocked = new Set(); // an agent's messages keep their order
  for (const { key } of unsent()) {
    const message = read(messagePrefix + key);
    if (!loggedIn() || !message || message.problem || blocked.has(message.agent)) continue;
    if (!(await deliver(message))) blocked.add(message.agent);
  }
  if (blocked.size > 0) retry = setTimeout(flush, 5000);
});

on("fresh", undefined, flush);
addEventListener("storage", (event) => event.key?.startsWith(messagePrefix) && emit("outbox"));

export const draftOf = (agent) => read(draftPrefix + agent) ?? { text: "", files: [] };

export function keepDraft(agent, draft) {
  try {
    if (draft.text || draft.files.length > 0) localStorage.setItem(draftPrefix + agent, JSON.stringify(draft));
    else localStorage.removeItem(draftPrefix + agent);
  } catch {
    // It is too large to store, and is still in its field.
  }
}

// forgetUnsent leaves nothing of the person in this browser.
export function forgetUnsent() {
  for (const name of [...storedUnder(messagePrefix), ...storedUnder(draftPrefix)]) localStorage.removeItem(name);
}
