// The field in which the owner writes to an agent.

import { agentPath, request } from "./api.js";
import { inTurn } from "./controls.js";
import { action, el, fromTemplate, icon, KeyedList, setText, toast } from "./dom.js";
import { fleet, on } from "./live.js";
import { draftOf, keepDraft, send } from "./outbox.js";

function hintFor(agent, hasKeyboard) {
  if (fleet.reachable === false) return "Will be sent later";
  if (fleet.paused || agent?.paused) return "Waits until you resume";
  if (agent?.state === "running") return "Send steers this turn";
  if (agent?.state === "away") return "A message waits until its machine is back";
  if (agent?.state === "hibernated") return "A message wakes it";
  return hasKeyboard && agent?.state === "idle" ? "Enter sends, Shift+Enter adds a line" : "";
}

// mountComposer returns a function that puts a message back in the field. Files
// may be dropped on dropZone, and sent is called after each message.
export function mountComposer(element, signal, name, { dropZone, sent }) {
  const view = fromTemplate("composer");
  const hasKeyboard = matchMedia("(pointer: coarse)").matches === false;
  // A file has an id once it is uploaded, and until then its content.
  let files = [];

  const chips = new KeyedList(view.files, (file) => file, (file) => {
    const remove = () => {
      files = files.filter((other) => other !== file);
      changed();
      view.text.focus();
    };
    const state = el("span", { class: "muted" });
    const root = el("li", { class: "file" }, icon("file"), el("span", { class: "clip" }, file.name), state,
      el("button", { type: "button", class: "quiet square", "aria-label": `Remove ${file.name}`, onclick: remove }, icon("close")));
    return { root, update: () => setText(state, file.id ? "" : file.uploading ? "uploading…" : "not uploaded") };
  });

  const uploaded = () => files.filter((file) => file.id).map(({ id, name }) => ({ id, name }));

  function changed() {
    if (signal.aborted) return;
    keepDraft(name, { text: view.text.value, files: uploaded() });
    chips.show(files);
    view.files.hidden = files.length === 0;
    if (CSS.supports("field-sizing", "content")) return;
    view.text.style.height = "auto";
    view.text.style.height = `${view.text.scrollHeight}px`;
  }

  function upload(file) {
    if (file.id) return null;
    file.uploading ??= request(agentPath(name, `/files?name=${encodeURIComponent(file.name)}`), { method: "POST", body: file.content })
      .then(async (response) => (file.id = (await response.json()).id))
      .catch((error) => {
        throw new Error(`${file.name} was not uploaded: ${error.message}`);
      })
      .finally(() => {
        file.uploading = null;
        changed();
      });
    changed();
    return file.uploading;
  }

  function attach(chosen) {
    for (const content of chosen) {
      files.push({ name: content.name, content });
      upload(files.at(-1)).catch((error) => toast(error.message, { bad: true }));
    }
  }

  // The message stays in the field until the outbox has it.
  const submit = (queue) => action(async () => {
    while (files.some((file) => !file.id)) await Promise.all(files.map(upload));
    if (view.text.value.trim() === "" && files.length === 0) return view.text.focus();
    send(name, { text: view.text.value, files: uploaded(), queue });
    view.text.value = "";
    files = [];
    keepDraft(name, { text: "", files });
    changed();
    view.text.focus();
    sent();
  });

  function restore(message) {
    view.text.value = [message.text, view.text.value].filter(Boolean).join("\n");
    files.push(...message.files);
    changed();
  }

  const draw = () => {
    const agent = fleet.agents?.get(name);
    setText(view.hint, hintFor(agent, hasKeyboard));
    view.queue.hidden = !agent || !inTurn(agent);
  };

  view.text.placeholder = view.text.ariaLabel = `Message ${name}`;
  view.root.addEventListener("submit", submit(false));
  view.queue.addEventListener("click", submit(true));
  view.text.addEventListener("input", changed);
  view.text.addEventListener("keydown", (event) => {
    // Safari ends a composition before the key that ends it, which it calls 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    if (!hasKeyboard && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    view.root.requestSubmit();
  });
  view.text.addEventListener("paste", (event) => event.clipboardData.types.includes("text/plain") || attach(event.clipboardData.files));
  view.attach.addEventListener("click", () => view.picker.click());
  view.picker.addEventListener("change", () => {
    attach(view.picker.files);
    view.picker.value = "";
  });
  dropZone.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  dropZone.addEventListener("drop", (event) => {
    if (event.dataTransfer.files.length > 0) event.preventDefault();
    attach(event.dataTransfer.files);
  });
  on("agents link", signal, draw);
  draw();
  element.append(view.root);
  restore(draftOf(name));
  if (hasKeyboard) view.text.focus();
  return restore;
}
