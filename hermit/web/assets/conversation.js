// An agent's conversation, whichever channel it came by.

import { agentPath } from "./api.js";
import { mountComposer } from "./composer.js";
import { action, el, fromTemplate, KeyedList } from "./dom.js";
import { agentLink } from "./format.js";
import { Journal } from "./journal.js";
import { bubble, drawLine, linesOf, namedFiles } from "./lines.js";
import { fleet, on } from "./live.js";
import { needList } from "./needs.js";
import { discard, resend, send, unsent } from "./outbox.js";
import { act, announce, showEmpty, showText, unread } from "./widgets.js";

// A Follower keeps the end of a conversation in view, until the reader scrolls up.
class Follower {
  following = true;
  #top = 0;

  constructor({ scroller, thread, latest }, signal) {
    Object.assign(this, { scroller, latest });
    scroller.addEventListener("scroll", () => {
      const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
      if (atEnd || scroller.scrollTop < this.#top) this.#set(atEnd);
      this.#top = scroller.scrollTop;
    });
    // What someone opens stays where it is.
    thread.addEventListener("click", (event) => {
      if (event.target.closest("details:not([open]) > summary") && scroller.scrollHeight > scroller.clientHeight) this.#set(false);
    });
    latest.addEventListener("click", () => {
      this.follow();
      scroller.focus();
    });
    const observer = new ResizeObserver(() => this.following && this.follow());
    observer.observe(thread);
    observer.observe(scroller);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  #set(following) {
    this.following = following;
    this.latest.hidden = following;
  }

  follow() {
    this.#set(true);
    this.scroller.scrollTop = this.scroller.scrollHeight;
    this.#top = this.scroller.scrollTop; // its event may come only after the reader has scrolled up
  }

  // prepend runs a change above what is in view, which stays in view.
  prepend(change) {
    const fromEnd = this.scroller.scrollHeight - this.scroller.scrollTop;
    this.#set(false);
    change();
    this.scroller.scrollTop = this.scroller.scrollHeight - fromEnd;
  }
}

// pendingLine is a message that no turn has taken: with the fleet, or still in the outbox.
function pendingLine(message, restore) {
  const { text, files, problem, delay, taken } = message;
  if (taken) return { root: bubble(text, files, "Waiting for its turn", "pending") };
  if (!problem && !delay) return { root: bubble(text, files, "Sending…", "pending") };
  const button = (label, onclick) => el("button", { class: "quiet", onclick }, label);
  const edit = () => {
    if (!message.button) restore(message);
    discard(message);
  };
  const caption = problem
    ? [el("span", {}, `Not sent: ${problem}`), button("Try again", () => resend(message)), !message.button && button("Edit", edit), button("Discard", () => discard(message))]
    : [el("span", {}, `Not confirmed yet. ${delay}`), button("Take back", edit)];
  return { root: bubble(text, files, caption, problem ? "pending refused" : "pending") };
}

function continueBar(name, session) {
  const goOn = action(async () => {
    await act(agentPath(name, `/conversations/${encodeURIComponent(session)}`));
    location.hash = agentLink(name);
  });
  return el("div", { class: "card continue" }, el("span", { class: "muted" }, "This is an earlier conversation."), el("button", { class: "primary", onclick: goOn }, "Continue it"));
}

// With a session, it is that conversation alone, to read.
export function mountConversation(element, signal, name, session) {
  const view = fromTemplate("conversation");
  element.append(view.root);
  const follower = new Follower(view, signal);
  const tap = ({ label, data }) => send(name, { text: label, button: data });
  const lines = new KeyedList(view.lines, (line) => line.key, (line) => drawLine(line, tap));
  const pending = new KeyedList(view.pending, (m) => [m.id ?? m.key, m.taken, m.problem, m.delay].join(), (m) => pendingLine(m, restore));
  const showNeeds = needList(view.needs);
  const restore = session ? null : mountComposer(view.dock, signal, name, { dropZone: view.root, sent: () => follower.follow() });
  if (session) view.dock.append(continueBar(name, session));
  // Messages that the fleet has confirmed, until the journal has been read again.
  const confirmed = new Set();

  function pendingMessages() {
    const waiting = journal.waiting.map((m) => ({ ...m, taken: true, files: namedFiles(m.files) }));
    const shown = new Set([...waiting.map((m) => m.id), ...(journal.entries ?? []).map((entry) => entry.asker?.message)]);
    return [...waiting, ...[...confirmed].filter((m) => !shown.has(m.id)), ...unsent().filter((m) => m.agent === name)];
  }

  function draw() {
    if (follower.following) journal.trim();
    const drafts = [...journal.drafts.values()].map((draft) => ({ ...draft, kind: "draft" }));
    const all = [...linesOf(journal.entries ?? []), ...drafts];
    const needs = session ? [] : fleet.needs?.filter((need) => need.agent === name) ?? [];
    const messages = session ? [] : pendingMessages();
    const agent = session ? null : fleet.agents?.get(name);
    const none = session
      ? { icon: "clock", title: "The journal has nothing of it", text: "It is older than the journal, or was held in a terminal. The agent still remembers it if you continue it." }
      : { icon: "chat", title: "Nothing has been said yet", text: "Write below. What is said in a chat or a terminal shows here too, and `/help` lists the commands." };
    showEmpty(view.empty, journal.entries ? all.length + needs.length + messages.length === 0 && none : unread(journal.error));
    view.earlier.hidden = !journal.more;
    lines.show(all);
    showNeeds(needs);
    pending.show(messages);
    showText(view.working, fleet.reachable && agent?.state === "running" && drafts.length === 0 && "Working…");
  }

  // A burst of deltas is drawn once.
  let frame = 0;
  const drawSoon = () => (frame ||= requestAnimationFrame(() => {
    frame = 0;
    draw();
  }));
  const journal = new Journal(name, session, signal, drawSoon);

  view.earlier.addEventListener("click", action(async () => {
    await journal.loadEarlier();
    follower.prepend(draw);
    if (!journal.more) view.scroller.focus({ preventScroll: true });
  }));
  on("sent", signal, async (message) => {
    if (message.agent !== name) return;
    const plain = { ...message, delay: undefined };
    confirmed.add(plain);
    await journal.load();
    confirmed.delete(plain);
    drawSoon();
  });
  on("entry", signal, ({ agent, kind, text, error }) => {
    if (agent === name && ["end", "reply"].includes(kind) && (text || error)) announce(`${name}: ${(text || error).slice(0, 500)}`);
  });
  on("agents needs outbox link tick", signal, drawSoon);
  draw();
}
