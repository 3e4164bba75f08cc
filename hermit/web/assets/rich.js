// Draws what models and tools wrote. None of it is ever parsed as HTML.

import { download, request } from "./api.js";
import { action, el, icon, toast } from "./dom.js";

const plainTags = new Set("p h3 h4 h5 h6 hr br blockquote ul ol tr code del em strong".split(" "));

// markdown draws the tree that the fleet made of a text, or else the text.
export function markdown(tree, text) {
  return tree ? el("div", { class: "prose" }, tree.map(draw)) : el("div", { class: "prose verbatim" }, text);
}

function draw(node) {
  const content = [node.text, node.children?.map(draw)];
  switch (node.tag) {
    case "a":
      if (!/^(https?:\/\/|mailto:)/i.test(node.href)) return content;
      return el("a", { href: node.href, title: node.href, target: "_blank", rel: "noopener noreferrer" }, content);
    case "pre":
      return codeBlock(node.text ?? "", node.info);
    case "li":
      return el("li", { value: node.value }, content);
    case "table":
      return el("div", { class: "wide", tabindex: 0 }, el("table", {}, content));
    case "th":
    case "td":
      return el(node.tag, { "data-align": node.align }, content);
    default:
      return plainTags.has(node.tag) ? el(node.tag, {}, content) : content;
  }
}

// reveal spells out the characters that could make a command look like another.
const reveal = (text) =>
  text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g,
    (c) => `⟨U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);

function diffLine(line) {
  const kind = /^(@@|\+\+\+ |--- )/.test(line) ? "hunk" : { "+": "added", "-": "removed" }[line[0]];
  return el("span", { class: kind }, line, "\n");
}

function diff(text) {
  const [header = "", path] = text.match(/^--- (.+)\n\+\+\+ \1\n/) ?? [];
  return el("pre", { class: "diff" }, path && el("span", { class: "path" }, path, "\n"), text.slice(header.length).split("\n").map(diffLine));
}

export function codeBlock(text, syntax) {
  const shown = reveal(text.replace(/\n$/, ""));
  const pre = syntax === "diff" ? diff(shown) : el("pre", {}, shown);
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  // There is no clipboard on plain HTTP beyond loopback.
  const button = navigator.clipboard && el("button", { type: "button", class: "square", "aria-label": "Copy", onclick: action(copy) }, icon("copy"));
  return el("div", { class: "code" }, pre, button);
}

// toolInput shows a command as a command and an edit as a diff, and lists the other arguments.
export function toolInput(input) {
  if (input === null || typeof input !== "object") return input ? [codeBlock(String(input))] : [];
  const rest = { ...input };
  const take = (name) => {
    delete rest[name];
    return input[name];
  };
  const marked = (mark, text) => text.replace(/\n$/, "").replace(/^/gm, mark);
  const blocks = [];
  if (typeof rest.command === "string") blocks.push(codeBlock(take("command")));
  if (typeof rest.old_string === "string" && typeof rest.new_string === "string") {
    blocks.push(codeBlock(`${marked("-", take("old_string"))}\n${marked("+", take("new_string"))}`, "diff"));
  }
  if (typeof rest.content === "string") blocks.push(codeBlock(take("content")));
  const argument = ([name, value]) => [el("dt", {}, name), el("dd", {}, reveal(typeof value === "string" ? value : JSON.stringify(value, null, 2)))];
  return [Object.keys(rest).length > 0 && el("dl", { class: "arguments" }, Object.entries(rest).map(argument)), ...blocks];
}

// Not SVG, which can hold a script.
const pictureTypes = new Map([["png", "png"], ["jpg", "jpeg"], ["jpeg", "jpeg"], ["gif", "gif"], ["webp", "webp"]]);

function picture(file, type) {
  const image = el("img", { alt: file.name, onload: () => URL.revokeObjectURL(image.src), onerror: () => frame.remove() });
  const frame = el("div", { class: "picture" });
  const observer = new IntersectionObserver(async (seen) => {
    if (!seen.at(-1).isIntersecting) return;
    observer.disconnect();
    try {
      image.src = URL.createObjectURL(new Blob([await (await request(file.url)).blob()], { type: `image/${type}` }));
      frame.append(image);
    } catch {
      frame.remove(); // its button says why
    }
  });
  observer.observe(frame);
  return frame;
}

// fileList shows files of {name, url}. One with no URL is only named.
export function fileList(files) {
  if (!files?.length) return null;
  return el("ul", { class: "plain files" }, files.map((file) => {
    const name = el("span", { class: "clip" }, reveal(file.name));
    if (!file.url) return el("li", {}, el("span", { class: "file" }, icon("file"), name));
    const type = pictureTypes.get(file.name.split(".").pop().toLowerCase());
    const save = action(() => download(file.url, file.name));
    return el("li", {}, type && picture(file, type), el("button", { class: "file", "aria-label": `Download ${file.name}`, onclick: save }, icon("download"), name));
  }));
}
