// Schedule: the next and last run of each task.

import { get } from "./api.js";
import { action, el, fromTemplate, KeyedList, setText } from "./dom.js";
import { agentLink, count, dayAndTime, joined, matcher, relative } from "./format.js";
import { on, serially } from "./live.js";
import { act, PagedList, showEmpty, showState, showText, unread } from "./widgets.js";

function lookOf(task) {
  if (task.running) return { label: "Running", tone: "good" };
  if (task.problem) return { label: "Not scheduled", tone: "bad" };
  if (task.failure) return { label: "Failed", tone: "bad" };
  return task.late && { label: "Late", tone: "warn" };
}

function taskRow({ agent, name, reminder, machine }, ran) {
  const row = fromTemplate("task-row");
  row.owner.append(agent ? el("a", { href: agentLink(agent) }, agent) : "The fleet", machine ? ` · ${machine}` : "", reminder ? " · reminder" : "");
  row.run.hidden = Boolean(reminder);
  row.run.ariaLabel = `Run now: ${joined(name, agent)}`;
  row.run.addEventListener("click", action(async () => {
    if (row.run.ariaDisabled) return;
    await act("api/schedule/run", { agent, task: name });
    await ran();
  }));
  const update = (task) => {
    setText(row.name, task.reminder || name);
    row.name.title = row.name.textContent;
    showState(row.state, lookOf(task));
    setText(row.when, joined(task.schedule, task.check && "after a check"));
    setText(row.next, task.next_run ? dayAndTime(task.next_run) : "None");
    showText(row.nextNote, task.next_run && relative(task.next_run));
    setText(row.last, task.last_run ? dayAndTime(task.last_run) : "Never");
    showText(row.lastNote, task.declined ? "its check said no" : task.last_run && relative(task.last_run));
    showText(row.problem, task.problem || task.failure);
    row.run.ariaDisabled = task.running ? "true" : null; // a disabled button would lose the focus
  };
  return { root: row.root, update };
}

const due = (task) => (task.next_run ? Date.parse(task.next_run) : Number.MAX_SAFE_INTEGER);
const wrong = (task) => Boolean(task.problem || task.failure || task.late);

export function mountSchedule(element, signal) {
  const view = fromTemplate("schedule");
  const keyOf = (task) => [task.machine, task.agent, task.name, Boolean(task.reminder)].join("/");
  const list = new PagedList(new KeyedList(view.list, keyOf, (task) => taskRow(task, load)), view.more, 40);
  let tasks = null;
  let failure = null;

  function draw() {
    const all = tasks ?? [];
    const matches = matcher(view.search.value);
    const shown = all.filter((task) => matches(task.name, task.agent, task.machine, task.reminder, task.schedule));
    const troubled = all.filter(wrong).length;
    setText(view.summary, all.length > 0 ? joined(count(all.length, "task"), troubled && `${troubled} in trouble`) : "");
    view.toolbar.hidden = all.length === 0;
    view.table.hidden = shown.length === 0;
    const none = all.length === 0
      ? { icon: "clock", title: "Nothing is scheduled", text: "Ask an agent to do something every morning, or add a task with `hermitctl cron add`." }
      : { icon: "search", title: "No task matches", text: "The search looks at tasks, agents and schedules." };
    showEmpty(view.empty, tasks ? shown.length === 0 && none : unread(failure));
    list.show(shown);
  }

  const load = serially(async () => {
    try {
      tasks = ((await get("api/schedule", { signal })).tasks ?? []).sort((a, b) => wrong(b) - wrong(a) || due(a) - due(b));
    } catch (error) {
      failure = error;
    }
    draw();
  });

  view.search.addEventListener("input", () => {
    list.rewind();
    draw();
  });
  list.growOnScroll(signal);
  on("fresh changed:schedule tick", signal, load);
  on("link", signal, draw);
  load();
  draw();
  element.append(view.root);
}
