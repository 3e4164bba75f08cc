// Builds elements. A string only ever becomes a text node or an attribute's value.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) element.append(child);
  }
  return element;
}

// el("button", {class: "primary", onclick: save}, "Save")
export const el = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// icon draws one of the symbols in index.html.
export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#i-${name}` }));

// fromTemplate copies a template of index.html, and returns it as root, with each data-part by name.
export function fromTemplate(id) {
  const root = document.importNode(document.getElementById(id).content.firstElementChild, true);
  const parts = { root };
  for (const part of root.querySelectorAll("[data-part]")) parts[part.dataset.part] = part;
  return parts;
}

// setText leaves unchanged text alone, so that a selection lasts and nothing is read out twice.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A KeyedList keeps a parent's children in step with a list. An item keeps its
// element, and so its focus, folds and typed text. create returns {root, update}.
export class KeyedList {
  #views = new Map();

  constructor(parent, keyOf, create) {
    Object.assign(this, { parent, keyOf, create });
  }

  show(items) {
    const wanted = new Map(items.map((item) => [this.keyOf(item), item]));
    for (const [key, view] of this.#views) {
      if (wanted.has(key)) continue;
      if (view.root.contains(document.activeElement)) this.parent.closest("[tabindex]")?.focus({ preventScroll: true });
      view.root.remove();
      this.#views.delete(key);
    }
    let next = this.parent.firstChild;
    for (const [key, item] of wanted) {
      if (!this.#views.has(key)) this.#views.set(key, this.create(item));
      const { root, update } = this.#views.get(key);
      update?.(item);
      // Moving an element would take its focus, so those before it are moved instead.
      if (root === next || (root.parentNode && root.contains(document.activeElement))) next = root.nextSibling;
      else this.parent.insertBefore(root, next);
    }
  }
}

// toast tells of something that has no place of its own on the screen.
export function toast(text, { bad = false } = {}) {
  const note = el("div", { class: bad ? "toast bad" : "toast", onclick: () => note.remove() }, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), bad ? 10_000 : 4000);
}

// action makes a listener that ignores presses while its work runs, and shows its error.
export function action(work) {
  return async (event) => {
    const control = event.currentTarget;
    event.preventDefault();
    if (control.ariaBusy === "true") return;
    control.ariaBusy = "true";
    try {
      await work(event);
    } catch (error) {
      toast(error.message, { bad: true });
    } finally {
      control.ariaBusy = null;
    }
  };
}
