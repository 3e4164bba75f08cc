// Turns what a person does in the view of a browser into that browser's inputs.

// A touch that moves further than this scrolls, and is no tap.
const tapSlack = 8;
const doubleWithin = 400;

// Hands sends inputs in order, one request at a time.
export class Hands {
  view = null;
  #waiting = [];
  #sending = false;

  constructor(deliver, onError) {
    Object.assign(this, { deliver, onError });
  }

  // use drops what was meant for an earlier view, whose page may have changed.
  use(view) {
    this.view = view;
    this.#waiting = [];
  }

  send(input) {
    if (!this.view) return;
    const last = this.#waiting.at(-1);
    if (last?.kind === "move" && input.kind === "move") Object.assign(last, input);
    else if (last?.kind === "scroll" && input.kind === "scroll") Object.assign(last, { dx: last.dx + input.dx, dy: last.dy + input.dy });
    else this.#waiting.push(input);
    this.#flush();
  }

  async #flush() {
    if (this.#sending) return;
    this.#sending = true;
    while (this.#waiting.length > 0) {
      await this.deliver(this.view, this.#waiting.splice(0, 200)).catch(this.onError);
    }
    this.#sending = false;
  }
}

// bindPointer passes a mouse on as it is. A finger taps, or drags to scroll.
export function bindPointer(canvas, hands, pageSize) {
  const at = (event) => {
    const box = canvas.getBoundingClientRect();
    const scale = pageSize().width / box.width;
    return { x: (event.clientX - box.left) * scale, y: (event.clientY - box.top) * scale };
  };
  let touch = null;
  let press = { time: -Infinity, clicks: 0 };
  const countClicks = (event, { x, y }) => {
    const again = event.timeStamp - press.time < doubleWithin && Math.hypot(x - press.x, y - press.y) < tapSlack;
    press = { x, y, time: event.timeStamp, clicks: again ? press.clicks + 1 : 1 };
    return press.clicks;
  };
  canvas.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    canvas.setPointerCapture(event.pointerId);
    const point = at(event);
    if (event.pointerType === "mouse") hands.send({ kind: "down", ...point, clicks: countClicks(event, point) });
    else touch = { start: point, last: point, scrolls: false };
  };
  canvas.onpointermove = (event) => {
    const point = at(event);
    if (event.pointerType === "mouse") return hands.send({ kind: "move", ...point });
    if (!touch || !event.isPrimary) return;
    touch.scrolls ||= Math.hypot(point.x - touch.start.x, point.y - touch.start.y) > tapSlack;
    if (!touch.scrolls) return;
    hands.send({ kind: "scroll", ...touch.start, dx: touch.last.x - point.x, dy: touch.last.y - point.y });
    touch.last = point;
  };
  canvas.onpointerup = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    if (event.pointerType === "mouse") return hands.send({ kind: "up", ...at(event), clicks: press.clicks });
    if (touch && !touch.scrolls) {
      const clicks = countClicks(event, touch.start);
      for (const kind of ["move", "down", "up"]) hands.send({ kind, ...touch.start, clicks });
    }
    touch = null;
  };
  canvas.onpointercancel = () => (touch = null);
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
    hands.send({ kind: "scroll", ...at(event), dx: event.deltaX * unit, dy: event.deltaY * unit });
  }, { passive: false });
}

const namedKey = /^(Enter|Tab|Backspace|Delete|Escape|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))$/;

// bindKeys passes on the keys that are pressed while the canvas has the focus, and a paste.
export function bindKeys(canvas, hands, leave) {
  canvas.onkeydown = (event) => {
    const { key } = event;
    const command = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    if (key === "Escape" && event.shiftKey) leave();
    else if (namedKey.test(key) || (command && /^[azy]$/.test(key))) {
      hands.send({ kind: "key", text: [command && "Control", event.shiftKey && "Shift", key].filter(Boolean).join("+") });
    } else if ([...key].length === 1 && !command) hands.send({ kind: "type", text: key });
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  canvas.onpaste = (event) => hands.send({ kind: "type", text: event.clipboardData.getData("text/plain") });
}

// bindTypingBar repeats in the page each change of a field, since a phone's keyboard
// reports no keys. It returns a function that empties the field alone.
export function bindTypingBar(field, hands) {
  let sent = [];
  field.oninput = () => {
    const now = [...field.value];
    let same = 0;
    while (same < sent.length && sent[same] === now[same]) same++;
    for (let i = same; i < sent.length; i++) hands.send({ kind: "key", text: "Backspace" });
    if (same < now.length) hands.send({ kind: "type", text: now.slice(same).join("") });
    sent = now;
  };
  return () => {
    field.value = "";
    sent = [];
  };
}
