// Runs one step on an element. What it throws as a string completes "@e3 …".
function (step, ...args) {
  const parent = n => n.assignedSlot || n.parentNode || n.host;
  const box = e => [...e.getClientRects()].find(r => r.width > 1 && r.height > 1);
  const changed = () => ['input', 'change'].forEach(type => this.dispatchEvent(new Event(type, {bubbles: true, composed: true})));
  const enabled = () => { if (this.matches(':disabled')) throw 'is disabled'; };

  // cover returns what a click on the middle of e would hit instead, if anything.
  const cover = e => {
    const r = box(e), root = e.getRootNode();
    const hit = root.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2);
    if (!hit) return document.documentElement;
    for (let n = hit; n; n = parent(n)) {
      if (n === e || n.control === e || n === root.host && hit.getRootNode() !== root) return null;
    }
    return hit;
  };
  const covered = hit => `is covered by <${hit.localName}> ${JSON.stringify((hit.innerText || '').trim().slice(0, 80))}`;

  const steps = {
    present: () => this.isConnected,

    // aim returns what to point at. A styled checkbox is often hidden behind its label.
    aim: () => {
      const shown = [this, ...this.labels || []].filter(box);
      if (!shown.length) throw 'is not visible';
      for (const e of shown) {
        if (cover(e)) e.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});
        if (!cover(e)) return e;
      }
      const hit = cover(shown[0]);
      if (hit === document.documentElement) throw 'is out of reach';
      throw covered(hit);
    },

    // exposed is for an <iframe>, whose document cannot see what lies over it.
    exposed: () => {
      const r = this.getBoundingClientRect(), root = this.getRootNode(), shares = [0.1, 0.5, 0.9];
      const across = (from, to, most, share) => Math.max(from, 0) * (1 - share) + Math.min(to, most) * share;
      const hits = shares.flatMap(x => shares.map(y => root.elementFromPoint(across(r.left, r.right, innerWidth, x), across(r.top, r.bottom, innerHeight, y))));
      if (r.bottom > 0 && r.top < innerHeight && hits[4] && !hits.includes(this)) throw covered(hits[4]);
    },

    clickable: () => {
      enabled();
      if (this.localName === 'select' && !this.multiple && this.size < 2) throw 'is a list of options: use select';
    },

    // fill returns whether the text is still to be typed.
    fill: text => {
      enabled();
      if (this.readOnly) throw 'is read-only';
      const input = this.localName === 'input';
      if (input && /^(date|datetime-local|month|week|time|color|range)$/.test(this.type)) {
        const set = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set, old = this.value;
        set.call(this, text);
        if (this.value.toLowerCase() !== text.toLowerCase()) {
          set.call(this, old);
          const forms = {date: '2030-12-31', 'datetime-local': '2030-12-31T23:59', month: '2030-12', week: '2030-W52', time: '23:59', color: '#ff8800'};
          throw `takes a value such as ${forms[this.type] || old}`;
        }
        this.focus();
        changed();
        return false;
      }
      const field = this.localName === 'textarea' || input && /^(text|search|url|tel|email|password|number)$/.test(this.type);
      if (!field && !this.isContentEditable) throw 'is not a text field';
      this.focus();
      if (!this.contains(this.getRootNode().activeElement) && !this.getRootNode().activeElement?.isContentEditable) throw 'cannot take the focus';
      if (field) this.select(); else getSelection().selectAllChildren(this);
      return true;
    },

    select: (...wanted) => {
      if (this.localName !== 'select') throw 'is not a <select>: click it, and then click the option';
      enabled();
      if (wanted.length > 1 && !this.multiple) throw 'takes one option';
      const all = [...this.options], tidy = s => s.replace(/\s+/g, ' ').trim();
      const chosen = wanted.map(w => {
        const o = all.find(o => tidy(o.label) === tidy(w)) || all.find(o => o.value === w);
        if (!o) throw `has no option ${JSON.stringify(w)}, only ${JSON.stringify(all.map(o => o.label)).slice(0, 4000)}`;
        if (o.matches(':disabled')) throw `has the option ${JSON.stringify(w)} disabled`;
        return o;
      });
      for (const o of all) o.selected = chosen.includes(o);
      changed();
    },

    isFileInput: () => this.localName === 'input' && this.type === 'file',

    takes: count => {
      enabled();
      if (count > 1 && !this.multiple) throw 'takes one file';
    },

    // Scroll events come with the next frame, so that is waited for.
    scroll: async direction => {
      const page = document.scrollingElement || document.documentElement;
      const sideways = direction === 'left' || direction === 'right';
      const overflows = e => sideways ? e.scrollWidth > e.clientWidth : e.scrollHeight > e.clientHeight;
      const scrolls = e => e.nodeType === 1 && overflows(e) && /auto|scroll/.test(getComputedStyle(e)[sideways ? 'overflowX' : 'overflowY']);
      let e = this !== document ? this : overflows(page) ? page : document.elementFromPoint(innerWidth / 2, innerHeight / 2);
      while (e && e !== page && !scrolls(e)) e = parent(e);
      e ||= page;
      const x = e.clientWidth * 0.9, y = e.clientHeight * 0.9;
      const [left, top] = {up: [0, -y], down: [0, y], left: [-x, 0], right: [x, 0], top: [0, -e.scrollHeight], bottom: [0, e.scrollHeight]}[direction] || [];
      if (direction) e.scrollBy({left, top, behavior: 'instant'});
      else this.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});
      await new Promise(done => {
        requestAnimationFrame(done);
        AbortSignal.timeout(1000).onabort = done; // a frame that is out of sight gets none
      });
    },
  };
  return steps[step](...args);
}
