// Needs you: all that waits for the owner, answered in place.

import { action, el, fromTemplate, KeyedList, setText } from "./dom.js";
import { agentLink, count, relative } from "./format.js";
import { fleet, loadNeeds, on } from "./live.js";
import { codeBlock, markdown } from "./rich.js";
import { act, showEmpty, showText, unread } from "./widgets.js";

const kinds = new Map([
  ["question", { label: "Question", tone: "info" }],
  ["approval", { label: "Approval", tone: "accent" }],
  ["run", { label: "Held run", tone: "info" }],
  ["worker", { label: "Worker", tone: "info" }],
  ["budget", { label: "Budget", tone: "warn" }],
  ["login", { label: "Login", tone: "bad" }],
  ["hold", { label: "On hold", tone: "warn" }],
  ["set-aside", { label: "Set aside", tone: "warn" }],
  ["problem", { label: "Problem", tone: "bad" }],
]);

// What has been typed, by need. It outlasts a visit to another screen.
const typed = new Map();

async function answer(need, body) {
  try {
    await act(`api/needs/${encodeURIComponent(need.id)}`, body);
    typed.delete(need.id);
  } finally {
    await loadNeeds();
  }
}

function optionsOf(need) {
  const options = need.options ?? [];
  const words = ({ label, description }) => el("span", {}, el("strong", {}, label), description && el("span", { class: "muted small" }, description));
  if (need.multiple) {
    const boxes = options.map(() => el("input", { type: "checkbox" }));
    const send = action(async () => {
      const ticked = boxes.flatMap((box, i) => (box.checked ? [i] : []));
      if (ticked.length === 0) throw new Error("Tick at least one.");
      await answer(need, { options: ticked });
    });
    return [
      el("div", { class: "choices" }, options.map((option, i) => el("label", { class: "choice" }, boxes[i], words(option)))),
      el("div", { class: "row answers" }, el("button", { class: "primary", onclick: send }, "Answer")),
    ];
  }
  const choose = (i) => action(() => answer(need, { options: [i] }));
  if (need.kind === "question" && options.some((option) => option.description)) {
    return el("div", { class: "choices" }, options.map((option, i) => el("button", { class: "choice", onclick: choose(i) }, words(option))));
  }
  const look = (i) => i === 0 && need.kind !== "question" && "primary";
  const button = ({ label, description }, i) =>
    el("button", { class: look(i), onclick: choose(i) }, label, description && el("span", { class: "aside" }, description));
  return options.length > 0 && el("div", { class: "row answers" }, options.map(button));
}

function wordsOf(need) {
  const field = el("input", {
    "aria-label": need.words, placeholder: need.words, value: typed.get(need.id), required: true, autocomplete: "off",
    oninput: () => typed.set(need.id, field.value),
  });
  return el("form", { class: "inline", onsubmit: action(() => answer(need, { text: field.value })) }, field, el("button", {}, "Send"));
}

function needCard(first) {
  const { label, tone } = kinds.get(first.kind) ?? { label: first.kind, tone: "plain" };
  const since = el("span", { class: "muted small push" });
  const machine = el("span", { class: "muted small clip" });
  const agent = first.agent && el("a", { class: "clip", href: agentLink(first.agent) }, first.agent);
  const body = el("div", { class: "stack" });
  const root = el("article", { class: "card need stack" }, el("header", {}, el("span", { class: "pill", "data-tone": tone }, label), agent, machine, since), body, first.words && wordsOf(first));
  let drawn = "";
  const update = (need) => {
    showText(since, need.since && relative(need.since));
    showText(machine, need.machine ?? fleet.agents?.get(need.agent)?.machine);
    const content = JSON.stringify([need.title, need.text, need.code, need.options]);
    if (content === drawn) return;
    drawn = content;
    root.ariaLabel = need.title;
    const asked = need.kind === "question" && need.words; // then the question is its own heading
    const parts = [el("h2", { class: asked && "unseen" }, need.title), need.text && markdown(need.tree, need.text), need.code && codeBlock(need.code, need.syntax), optionsOf(need)];
    body.replaceChildren(...parts.flat().filter(Boolean));
  };
  return { root, update };
}

// needList returns a function that shows needs in parent.
export function needList(parent) {
  const list = new KeyedList(parent, (need) => need.id, needCard);
  let before = [];
  let settling = 0;
  return (needs) => {
    const ids = needs.map((need) => need.id);
    // A press that was meant for one card must not land on another that has just taken its place.
    if (before.some((id, i) => i < ids.length && ids[i] !== id)) {
      parent.classList.add("settling");
      clearTimeout(settling);
      settling = setTimeout(() => parent.classList.remove("settling"), 500);
    }
    before = ids;
    list.show(needs);
  };
}

export function mountNeeds(element, signal) {
  const view = fromTemplate("needs");
  const show = needList(view.list);
  const draw = () => {
    const { needs, agents } = fleet;
    const running = [...(agents?.values() ?? [])].filter((agent) => agent.state === "running").length;
    const waiting = needs?.length > 0 && `${count(needs.length, "thing")} ${needs.length === 1 ? "waits" : "wait"} for you.`;
    const working = agents?.size > 1
      ? `${running || "None"} of ${count(agents.size, "agent")} ${running > 1 ? "are" : "is"} working.`
      : running > 0 && "Your agent is working.";
    setText(view.summary, [waiting, working].filter(Boolean).join(" "));
    const clear = { icon: "check", title: "Nothing needs you", text: "Questions, approvals, holds and problems show up here as they happen. Answer here or in the chat, whichever is nearer." };
    const known = needs?.length > 0 || (needs && !fleet.needsError && fleet.reachable !== false);
    showEmpty(view.empty, known ? needs.length === 0 && clear : unread(fleet.needsError));
    show(needs ?? []);
  };
  on("needs agents link tick", signal, draw);
  draw();
  element.append(view.root);
}
