// A live view of an agent's Chrome. It holds a connection only while it can be seen.

import { agentPath, post, request } from "./api.js";
import { KeyedList, el, setText, svg, toast } from "./dom.js";
import { Hands, bindKeys, bindPointer, bindTypingBar } from "./browser-input.js";

const retryAfter = 2000;

const glyphs = {
  back: "M15 5l-7 7 7 7",
  forward: "M9 5l7 7-7 7",
  reload: "M20 12a8 8 0 1 1-2.6-5.9M20 4v4h-4",
  globe: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM3 12h18M12 3c-5 5-5 13 0 18M12 3c5 5 5 13 0 18",
};

const glyph = (name) => svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: glyphs[name] }));

// mountBrowser shows the browser of an agent in element, and returns a function that ends that.
export function mountBrowser(element, agent) {
  const view = new BrowserView(agent);
  element.append(view.root);
  const follow = () => (document.hidden ? view.disconnect() : view.connect(false));
  document.addEventListener("visibilitychange", follow);
  follow();
  return () => {
    document.removeEventListener("visibilitychange", follow);
    view.close();
  };
}

async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (;;) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

class BrowserView {
  #connection = null;
  #retry = 0;
  // The page's size, in the units of an input.
  #size = { width: 0, height: 0 };
  #fitted = matchMedia("(max-width: 760px)").matches;
  #lastFit = "";
  #lastDialog;

  constructor(agent) {
    this.agent = agent;
    this.hands = new Hands((view, inputs) => post(agentPath(agent, `/browser/${view}`), inputs), (error) => toast(error.message, { bad: true }));
    this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "The page. Keys go to it, until Shift and Escape." });
    this.dialog = el("form", { class: "browser-dialog card stack", role: "alertdialog", hidden: true });
    this.stage = el("div", { class: "browser-stage" }, this.canvas, this.dialog);
    this.live = el("div", { class: "browser-live card", hidden: true }, this.#tabStrip(), this.#toolbar(), this.stage, this.#typingBar());
    this.state = el("div", { class: "empty", role: "status" });
    this.root = el("div", { class: "browser" }, this.state, this.live);
    bindPointer(this.canvas, this.hands, () => this.#size);
    bindKeys(this.canvas, this.hands, () => this.typing.focus());
    this.resizes = new ResizeObserver(() => this.#fit());
    this.resizes.observe(this.stage);
    this.#explain("Looking for the browser…");
  }

  #tabStrip() {
    const strip = el("div", { class: "browser-tabs", role: "group", "aria-label": "Tabs" });
    this.tabs = new KeyedList(strip, (tab) => tab.id, ({ id }) => {
      const title = el("span", { class: "clip" });
      const root = el("button", { type: "button", onclick: () => this.hands.send({ kind: "switch", text: id }) }, title);
      const update = (tab) => {
        setText(title, tab.title || "New tab");
        root.ariaCurrent = String(tab.shown);
      };
      return { root, update };
    });
    return strip;
  }

  #toolbar() {
    const button = (kind, label) =>
      el("button", { type: "button", class: "quiet square", "aria-label": label, title: label, onclick: () => this.hands.send({ kind }) }, glyph(kind));
    this.address = el("input", {
      "aria-label": "Address", placeholder: "Type a web address", inputmode: "url", enterkeyhint: "go",
      autocapitalize: "off", autocomplete: "off", spellcheck: "false", onfocus: () => this.address.select(),
    });
    const fit = el("button", { type: "button", class: "quiet", "aria-pressed": String(this.#fitted), title: "Lay the page out for this screen while you look" }, "Fit");
    fit.onclick = () => {
      this.#fitted = !this.#fitted;
      fit.ariaPressed = String(this.#fitted);
      this.#fit();
    };
    const open = (event) => {
      event.preventDefault();
      this.hands.send({ kind: "open", text: this.address.value });
      this.canvas.focus();
    };
    return el("form", { class: "browser-bar", onsubmit: open }, button("back", "Back"), button("forward", "Forward"), button("reload", "Reload"), this.address, fit);
  }

  // A phone shows its keyboard only for a field. This one is masked, so that it learns no password.
  #typingBar() {
    this.typing = el("input", { type: "password", "aria-label": "Type into the page", placeholder: "Type in the page", autocomplete: "off" });
    const forget = bindTypingBar(this.typing, this.hands);
    this.canvas.addEventListener("pointerdown", forget);
    const press = (name) => {
      forget();
      this.hands.send({ kind: "key", text: name });
    };
    const key = (name, label, spoken) =>
      el("button", { type: "button", "aria-label": spoken, onclick: () => press(name), onpointerdown: (event) => event.preventDefault() }, label);
    const enter = (event) => {
      event.preventDefault();
      press("Enter");
    };
    return el("form", { class: "browser-bar", onsubmit: enter }, this.typing, key("Backspace", "⌫", "Backspace"), key("Tab", "Tab"), key("Enter", "Enter"));
  }

  #explain(title, text, action) {
    this.live.hidden = true;
    this.state.hidden = false;
    this.state.replaceChildren(...[glyph("globe"), el("h2", {}, title), text && el("p", {}, text), action].filter(Boolean));
  }

  #offerStart(title, text) {
    const start = () => {
      this.#explain("Starting the browser…");
      this.connect(true);
    };
    this.#explain(title, text, el("button", { type: "button", class: "primary", onclick: start }, "Start the browser"));
  }

  #fit() {
    const { clientWidth, clientHeight } = this.stage;
    if (!this.hands.view || clientWidth === 0) return;
    // A phone's keyboard changes the height, which is no reason to lay the page out again.
    const wanted = `${this.hands.view} ${this.#fitted && clientWidth}`;
    if (wanted === this.#lastFit) return;
    this.#lastFit = wanted;
    this.hands.send(this.#fitted ? { kind: "fit", x: clientWidth, y: clientHeight } : { kind: "fit" });
  }

  async connect(start) {
    this.disconnect();
    const { signal } = (this.#connection = new AbortController());
    try {
      const options = { method: "POST", signal, headers: { "Content-Type": "application/json" }, body: JSON.stringify({ start }) };
      for await (const line of jsonLines(await request(agentPath(this.agent, "/browser"), options))) {
        if (line.view) this.hands.use(line.view);
        else if (line.frame) await this.#show(line.frame);
        else if (line.error) return this.#offerStart("The browser cannot be shown", line.error);
        else {
          return this.#offerStart(`The browser of ${this.agent} is not running`, "Start it to log in to a site. The agent keeps the login.");
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error.status > 0 && error.status < 502) return this.#explain("The browser cannot be shown", error.message);
    }
    if (signal.aborted) return;
    this.hands.use(null);
    this.#explain("The fleet cannot be reached", "The view comes back by itself.");
    this.#retry = setTimeout(() => this.connect(false), retryAfter);
  }

  disconnect() {
    clearTimeout(this.#retry);
    this.#connection?.abort();
    this.hands.use(null);
  }

  close() {
    this.disconnect();
    this.resizes.disconnect();
    this.root.remove();
  }

  async #show(frame) {
    this.state.hidden = true;
    this.live.hidden = false;
    const tabs = frame.tabs ?? [];
    this.tabs.show(tabs);
    this.#fit();
    if (document.activeElement !== this.address) this.address.value = tabs.find((tab) => tab.shown)?.url.replace(/^about:blank$/, "") ?? "";
    if (frame.trouble) toast(frame.trouble, { bad: true });
    this.#showDialog(frame.dialog);
    if (!frame.jpeg) return;
    const bytes = Uint8Array.from(atob(frame.jpeg), (letter) => letter.charCodeAt(0));
    const picture = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
    this.#size = { width: frame.width, height: frame.height };
    Object.assign(this.canvas, { width: picture.width, height: picture.height });
    this.canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
  }

  #showDialog(dialog) {
    // One dialog can follow another with no frame between them.
    const content = JSON.stringify(dialog);
    if (content === this.#lastDialog) return;
    this.#lastDialog = content;
    this.dialog.hidden = !dialog;
    if (!dialog) return;
    if (dialog.unseen) return this.#offerDismissal();
    const field = dialog.prompt && el("input", { "aria-label": "Your answer", value: dialog.default });
    const accept = el("button", { class: "primary" }, "OK");
    const dismiss = el("button", { type: "button", class: "push", onclick: () => this.hands.send({ kind: "dismiss" }) }, "Cancel");
    this.dialog.replaceChildren(el("h2", {}, "The page says"), el("p", {}, dialog.message), field || "", el("div", { class: "row" }, dismiss, accept));
    this.dialog.onsubmit = (event) => {
      event.preventDefault();
      this.hands.send({ kind: "accept", text: field ? field.value : "" });
    };
    (field || accept).focus();
  }

  #offerDismissal() {
    const why = "It may still be loading, or show a dialog that this view did not see open. Such a dialog can only be cancelled.";
    const dismiss = el("button", { type: "button", class: "primary push", onclick: () => this.hands.send({ kind: "dismiss" }) }, "Cancel the dialog");
    this.dialog.replaceChildren(el("h2", {}, "The page does not answer"), el("p", {}, why), el("div", { class: "row" }, dismiss));
  }
}
