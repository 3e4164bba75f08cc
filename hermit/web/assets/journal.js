// The end of an agent's journal, kept current.

import { agentPath, get } from "./api.js";
import { fleet, on, serially } from "./live.js";

const pageSize = 100;

// A Journal calls changed whenever its fields have. With a session it has only
// that conversation. Entries is null until the first page has come.
export class Journal {
  entries = null;
  more = false;
  waiting = [];
  // drafts are the messages that the model is writing.
  drafts = new Map();
  error = null;

  // Events that came while a page was on its way. They are applied to it again.
  #meanwhile = null;

  constructor(agent, session, signal, changed) {
    Object.assign(this, { agent, session, signal, changed });
    const follow = (type, apply) => on(type, signal, (data) => {
      if (data.agent !== agent || (session && data.session !== session)) return;
      this.#meanwhile?.push(() => apply(data));
      if (!this.entries) return;
      if (apply(data) === false && !this.#meanwhile) this.load();
      changed();
    });
    follow("entry", (entry) => this.#add(entry));
    follow("delta", (delta) => this.#extend(delta));
    follow("retract", (delta) => void this.drafts.delete(`${delta.turn} ${delta.id}`));
    on("fresh", signal, this.load);
    on("tick", signal, () => this.error && this.load());
    // Messages that ran as one have an entry for only one of them.
    on("entry", signal, (entry) => entry.agent === agent && ["prompt", "end"].includes(entry.kind) && this.waiting.length > 0 && this.load());

    // No event tells of a waiting message, but the length of the queue does.
    let queue = fleet.agents?.get(agent)?.queue;
    on("agents", signal, () => {
      const before = queue;
      queue = fleet.agents?.get(agent)?.queue;
      if (before !== undefined && queue !== before) this.load();
    });
    this.load();
  }

  #page(query) {
    const search = new URLSearchParams({ tree: 1, limit: pageSize, ...(this.session && { session: this.session }), ...query });
    return get(agentPath(this.agent, `/entries?${search}`), { signal: this.signal });
  }

  load = serially(async () => {
    this.#meanwhile = [];
    // Entries that come from now on do not show that nothing was missed before them.
    const known = this.#complete;
    try {
      const page = await this.#page();
      const latest = page.entries ?? [];
      const joins = known && page.more && latest[0].position <= known;
      const older = joins ? this.entries.filter((entry) => entry.position < latest[0].position) : [];
      if (older.length === 0) this.more = page.more;
      this.entries = [...older, ...latest];
      this.#complete = latest.at(-1)?.position;
      this.waiting = (!this.session && page.waiting) || [];
      this.drafts.clear();
      if (!this.session) page.drafts?.forEach((draft) => this.#extend(draft));
      for (const apply of this.#meanwhile) apply();
      this.error = null;
    } catch (error) {
      this.error = error;
    }
    this.#meanwhile = null;
    if (!this.signal.aborted) this.changed();
  });

  // The position up to which no entry is missing.
  #complete;

  async loadEarlier() {
    const first = this.entries[0].position;
    const page = await this.#page({ before: first });
    if (this.entries[0].position !== first) return;
    this.entries = [...(page.entries ?? []), ...this.entries];
    this.more = page.more;
  }

  // trim keeps a page that is left open from growing without end.
  trim() {
    if (!(this.entries?.length > 10 * pageSize)) return;
    this.entries = this.entries.slice(-5 * pageSize);
    this.more = true;
  }

  #add(entry) {
    for (const [key, draft] of this.drafts) {
      const written = entry.kind === "end" || (entry.kind === "text" && entry.text.includes(draft.text.trim()));
      if (draft.turn === entry.turn && written) this.drafts.delete(key);
    }
    this.waiting = this.waiting.filter((message) => message.id !== entry.asker?.message);
    if (entry.position <= this.entries.at(-1)?.position) return;
    this.entries.push(entry);
    if (!this.#meanwhile && !this.error) this.#complete = entry.position;
  }

  // #extend returns false if some text before the delta was missed.
  #extend({ turn, id, offset = 0, text = "" }) {
    const key = `${turn} ${id}`;
    const before = this.drafts.get(key)?.text ?? "";
    if (offset > before.length) return false;
    this.drafts.set(key, { key, turn, text: before + text.slice(before.length - offset) });
  }
}
