// The lines of a conversation, made from entries of the journal.

import { action, el, icon, setText } from "./dom.js";
import { clock, day, duration, fullTime, joined, spending, whole } from "./format.js";
import { codeBlock, fileList, markdown, toolInput } from "./rich.js";

// explains reports whether a reply gives the reason of a failure or a hold, which then need not.
function explains(reply, entry) {
  if (entry?.kind === "hold") return reply.text?.includes(entry.text);
  return entry?.kind === "end" && reply.failed && entry.asker?.message === reply.asker?.message;
}

// linesOf joins each call to its result and each question to its choice, and marks
// where a day or a conversation begins.
export function linesOf(entries) {
  const lines = [];
  const open = new Map();
  const asides = new Set();
  const starts = new Map();
  let date, session;
  for (const entry of entries) {
    const { kind, turn, position: key } = entry;
    const pair = `${turn} ${entry.id} ${kind.startsWith("tool")}`;
    if ((kind === "tool-result" || kind === "choice") && open.has(pair)) {
      open.get(pair).result = entry;
      open.delete(pair);
      continue;
    }
    if (kind === "end" || (kind === "prompt" && !entry.aside)) {
      // A turn that a crash cut has no end, but the next one shows that it is over.
      for (const [id, line] of open) {
        if (kind === "end" ? line.entry.turn === turn : !asides.has(line.entry.turn)) line.over = open.delete(id);
      }
    }
    if (!Object.hasOwn(views, kind)) continue;
    const today = new Date(entry.time).toDateString();
    if (today !== date) lines.push({ key: `day ${key}`, kind: "divider", text: day(entry.time) });
    date = today;
    if (entry.aside) asides.add(turn);
    if (kind === "prompt") starts.set(turn, lines.length);
    if (entry.session && turn && !asides.has(turn)) {
      // A new conversation gets its ID only after its first prompt.
      if (session && session !== entry.session) lines.splice(starts.get(turn) ?? lines.length, 0, { key: `session ${key}`, kind: "divider", text: "Another conversation" });
      session = entry.session;
    }
    if (kind === "reply" && explains(entry, lines.at(-1).entry)) lines.at(-1).explained = true;
    const line = { key, kind, entry };
    if (kind === "tool" || kind === "question") open.set(pair, line);
    lines.push(line);
  }
  return lines;
}

const timeOf = ({ time }) => el("time", { datetime: time, title: fullTime(new Date(time)) }, clock(new Date(time)));

function askerOf({ source, name, from } = {}) {
  switch (source) {
    case "web": return "You";
    case "chat": return `${from?.name || "Someone"}, in the chat`;
    case "terminal": return "From the terminal";
    case "outside": return `From outside: ${from?.name || name || "a script"}`;
    case "agent": return `From the agent ${from?.agent || name}`;
    case "schedule": return `Scheduled: ${name}`;
    case "itself": return "Unprompted";
    case "worker": return `Worker ${name}`;
    case "run": return `Run ${name}`;
    default: return from?.name || "";
  }
}

export const namedFiles = (paths) => paths?.map((path) => ({ name: path.split("/").pop() }));

// bubble is a message to the agent, with a caption under it.
export function bubble(text, files, caption, look = "") {
  return el("div", { class: `asked ${look}` }, text && el("p", { class: "bubble", dir: "auto" }, text), fileList(files), el("div", { class: "caption" }, caption));
}

function asked({ entry }) {
  const who = joined(askerOf(entry.asker), entry.kind === "steer" && "steered the turn");
  const byPerson = ["web", "chat", "terminal"].includes(entry.asker?.source);
  return { root: bubble(entry.text, namedFiles(entry.files), el("span", {}, who && `${who} · `, timeOf(entry)), byPerson ? "" : "automatic") };
}

const said = (entry, ...more) => el("div", { class: "said" }, entry.text && markdown(entry.tree, entry.text), fileList(entry.downloads), more);

function ended({ entry }) {
  const tone = { failed: "bad", held: "warn", stopped: "plain" }[entry.outcome];
  const word = { failed: "The turn failed", held: "The turn is on hold", stopped: "The turn was stopped" }[entry.outcome];
  const facts = joined(entry.model, entry.duration_ns && duration(entry.duration_ns / 1e9), spending(entry.usage));
  const notice = tone && el("p", { class: "notice", "data-tone": tone }, entry.error ? `${word}: ${entry.error}` : `${word}.`);
  const root = said(entry, notice, el("p", { class: "caption" }, el("span", {}, timeOf(entry), facts && ` · ${facts}`)));
  return { root, update: (line) => line.explained && notice?.remove() };
}

function replied({ entry }, tap) {
  // A button belongs to the chat that it was sent to.
  const buttons = (entry.asker?.chat?.channel === "web" && entry.buttons) || [];
  const row = buttons.length > 0 && el("div", { class: "row" }, buttons.map((button) => el("button", { onclick: action(() => tap(button)) }, button.label)));
  const root = said(entry, row, el("p", { class: "caption" }, timeOf(entry)));
  root.classList.toggle("reply", Boolean(entry.text));
  root.classList.toggle("failed", Boolean(entry.failed));
  return { root };
}

// fold is a line that opens. What it holds is drawn only then.
function fold(name, about, content) {
  const mark = el("span", { class: "mark" });
  const body = el("div", { class: "fold-body" });
  const fill = () => root.open && body.replaceChildren(...content().filter(Boolean));
  const summary = el("summary", {}, icon("next"), el("strong", { class: "clip" }, name), el("span", { class: "clip" }, about), mark);
  const root = el("details", { class: "fold", ontoggle: fill }, summary, body);
  const setMark = (state, ...parts) => {
    if (mark.dataset.state === state) return;
    mark.dataset.state = state;
    mark.replaceChildren(...parts, el("span", { class: "unseen" }, state));
    fill();
  };
  return { root, setMark };
}

// aboutCall keeps the end of a long path, which is what tells files apart.
function aboutCall({ tool, text = "", input }) {
  const about = text.startsWith(`${tool}: `) ? text.slice(tool.length + 2) : text;
  return about === input?.file_path ? about.replace(/^\/.+((\/[^/]+){2})$/, "…$1") : about;
}

function called({ entry }) {
  let result;
  const { root, setMark } = fold(entry.tool, aboutCall(entry), () => [
    ...toolInput(entry.input),
    result && el("p", { class: "label" }, result.failed ? "Error" : result.text ? "Result" : "No output"),
    result?.text && codeBlock(result.text),
    result?.clipped && el("p", { class: "muted small" }, `${whole(result.clipped)} more bytes were not kept.`),
  ]);
  root.classList.toggle("nested", Boolean(entry.subagent));
  const update = (line) => {
    result = line.result;
    if (!result) return setMark(line.over ? "no result" : "running");
    const seconds = (new Date(result.time) - new Date(entry.time)) / 1000;
    setMark(result.failed ? "failed" : "done", seconds >= 1 ? duration(seconds) : "", icon(result.failed ? "close" : "check"));
  };
  return { root, update };
}

function questioned({ entry }) {
  let result;
  const { root, setMark } = fold("Asked", entry.text?.split("\n")[0], () => [
    entry.tool ? codeBlock(entry.text ?? "") : markdown(entry.tree, entry.text),
    result && el("p", { class: "muted small" }, result.error || joined(askerOf(result.asker), result.text)),
  ]);
  const update = (line) => {
    result = line.result;
    if (result?.text) setMark("answered", el("span", { class: "clip" }, result.text));
    else setMark(result || line.over ? "not answered" : "waiting");
  };
  return { root, update };
}

const happened = (name, words) => ({ entry }) => {
  const reason = el("span", {}, entry.text && `: ${markdown(entry.tree, entry.text).textContent}`);
  const root = el("p", { class: "happening" }, icon(name), el("span", {}, words, reason, " · ", timeOf(entry)));
  return { root, update: (line) => line.explained && reason.remove() };
};

// A draft only grows, so a selection in it lasts.
function drafted() {
  const text = new Text();
  const root = el("div", { class: "said draft" }, el("div", { class: "prose verbatim" }, text));
  return { root, update: (line) => text.appendData(line.text.slice(text.length)) };
}

function divider() {
  const root = el("p", { class: "divider" });
  return { root, update: (line) => setText(root, line.text) };
}

const views = {
  prompt: asked,
  steer: asked,
  command: asked,
  text: ({ entry }) => ({ root: said(entry) }),
  tool: called,
  question: questioned,
  end: ended,
  reply: replied,
  hold: happened("pause", "On hold"),
  release: happened("play", "Went on"),
  sleep: happened("moon", "Hibernated"),
  wake: happened("sun", "Woke"),
};

// drawLine is for a KeyedList. tap is called with a button of a reply.
export const drawLine = (line, tap) => ({ divider, draft: drafted, ...views })[line.kind](line, tap);
