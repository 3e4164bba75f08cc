// Pieces that several screens use.

import { post } from "./api.js";
import { el, icon, KeyedList, setText, toast } from "./dom.js";
import { whole } from "./format.js";
import { fleet } from "./live.js";
import { markdown } from "./rich.js";

// act asks the fleet to do something, and shows what it says to that.
export async function act(path, body) {
  const { tree, text } = await post(`${path}?tree=1`, body);
  const said = markdown(tree, text || "Done.");
  if (said.textContent.length <= 160 && !said.querySelector("pre")) return toast(said);
  // It is too long to read before a toast goes.
  const close = el("button", { onclick: () => dialog.close() }, "Close");
  const dialog = el("dialog", { class: "card result", "aria-label": "The fleet's answer", onclose: () => dialog.remove() }, said, close);
  document.body.append(dialog);
  dialog.showModal();
}

// announce tells only a screen reader.
export function announce(text) {
  const line = el("p", {}, text);
  document.getElementById("announcements").append(line);
  setTimeout(() => line.remove(), 10_000);
}

// showEmpty says why a screen has nothing to list, or with no reason clears that.
// Backticks in the text mark code.
export function showEmpty(element, reason) {
  const key = JSON.stringify(reason || null);
  if (element.dataset.shown === key) return;
  element.dataset.shown = key;
  element.hidden = !reason;
  if (!reason) return element.replaceChildren();
  const text = reason.text?.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));
  const title = reason.title && [icon(reason.icon), el("h2", {}, reason.title)];
  element.replaceChildren(el("div", { class: title ? "empty" : "empty loading" }, title, el("p", {}, text)));
}

// unread is the reason for showEmpty while there is no data.
export function unread(error) {
  if (fleet.reachable === false || error?.status === 0) {
    return { icon: "alert", title: "No answer from the fleet", text: "Check that `hermitctl up` is running. This screen fills in as soon as it answers." };
  }
  return error ? { icon: "alert", title: "This could not be read", text: error.message } : { text: "Loading…" };
}

export function showState(pill, look) {
  pill.hidden = !look;
  if (!look) return;
  if (pill.dataset.tone !== look.tone) pill.dataset.tone = look.tone;
  setText(pill, look.label);
}

// showText hides an element that has nothing to say.
export function showText(element, text) {
  element.hidden = !text;
  setText(element, text || "");
}

// markCurrent marks the link whose address is href.
export function markCurrent(links, href) {
  for (const link of links) link.ariaCurrent = link.getAttribute("href") === href ? "page" : null;
}

// chips returns a function that shows choices of {value, label, count}, with one pressed.
export function chips(parent, choose) {
  const list = new KeyedList(parent, (choice) => choice.value, ({ value, label }) => {
    const number = el("span", { class: "count" });
    const root = el("button", { onclick: () => choose(value) }, label, " ", number);
    const update = ({ count, pressed }) => {
      showText(number, count !== undefined && whole(count));
      root.ariaPressed = pressed;
    };
    return { root, update };
  });
  return (choices, chosen) => list.show(choices.map((choice) => ({ ...choice, pressed: choice.value === chosen })));
}

// A PagedList draws only the start of a long list, and more at a press of its button.
export class PagedList {
  #items = [];

  constructor(list, button, step) {
    Object.assign(this, { list, button, step, limit: step });
    button.addEventListener("click", () => this.#grow());
  }

  // growOnScroll presses the button whenever it comes near the screen.
  growOnScroll(signal) {
    const observer = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#grow(), { rootMargin: "600px" });
    observer.observe(this.button);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  #grow() {
    this.limit += this.step;
    this.show(this.#items);
  }

  rewind() {
    this.limit = this.step;
  }

  show(items) {
    this.#items = items;
    this.list.show(items.slice(0, this.limit));
    showText(this.button, items.length > this.limit && `Show more (${whole(items.length - this.limit)} left)`);
  }
}
