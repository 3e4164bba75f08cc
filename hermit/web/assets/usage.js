// Usage: what was spent, against the budgets and the plan's windows.

import { get } from "./api.js";
import { dayChart, sized, sum } from "./chart.js";
import { el, fromTemplate, KeyedList, setText } from "./dom.js";
import { agentLink, compact, count, dayAndTime, dollars, duration, joined, relative, tokensOf, whole } from "./format.js";
import { on, serially } from "./live.js";
import { chips, PagedList, showEmpty, showText, unread } from "./widgets.js";

const units = {
  usd: { of: (usage) => usage.cost_usd, format: dollars, tick: (n) => `$${Number(n.toPrecision(4))}` },
  tokens: { of: tokensOf, format: compact, tick: compact },
};

// The first five agents have a colour each, and the rest share one.
const colours = 5;

// With no unit chosen, it is dollars if any were spent.
const kept = { days: 30, unit: "", agent: "" };

// A meter shows {name, link, figure, fraction, note}, in a tone or a series' colour.
function meter({ name, link }) {
  const [figure, fill, note] = [el("span", { class: "figure" }), el("span"), el("span", { class: "muted small" })];
  const title = el(link ? "a" : "span", { class: "clip", href: link }, name);
  const root = el("li", {}, title, figure, el("div", { class: "meter", "aria-hidden": "true" }, fill), note);
  const update = (line) => {
    setText(figure, line.figure);
    showText(note, line.note);
    sized(fill, line.fraction);
    if (line.colour !== undefined) fill.dataset.series = line.colour;
    else fill.dataset.tone = line.fraction >= 1 ? "bad" : line.fraction >= 0.8 ? "warn" : "accent";
  };
  return { root, update };
}

const meters = (parent) => new KeyedList(parent, (line) => line.key, meter);

// byAgent sums the totals, with the agent that spent most first.
function byAgent(totals, days, unit) {
  const column = new Map(days.map((day, i) => [day, i]));
  const agents = new Map();
  for (const total of totals) {
    if (!agents.has(total.agent)) agents.set(total.agent, { agent: total.agent, name: total.agent || "Workers and runs", values: days.map(() => 0), spent: 0, turns: 0, tokens: 0 });
    const line = agents.get(total.agent);
    line.values[column.get(total.day)] += unit.of(total);
    line.spent += unit.of(total);
    line.turns += total.turns;
    line.tokens += tokensOf(total);
  }
  return [...agents.values()].sort((a, b) => b.spent - a.spent || b.tokens - a.tokens).map((line, i) => ({ ...line, colour: Math.min(i, colours) }));
}

function seriesOf(agents, days) {
  const spenders = agents.filter((line) => line.spent > 0);
  if (spenders.length <= colours + 1) return spenders;
  const rest = spenders.slice(colours);
  return [...spenders.slice(0, colours), { name: count(rest.length, "other"), colour: colours, values: days.map((_, i) => sum(rest.map((line) => line.values[i]))) }];
}

function budgetLine({ agent, machine, period, unit, limit, spent, reset }) {
  const { format } = units[unit];
  return {
    key: [agent, machine, period, unit].join(), name: joined(agent || "The fleet", machine, period === "day" ? "today" : "this month"),
    figure: `${format(spent)} of ${format(limit)}${unit === "tokens" ? " tokens" : ""}`, fraction: spent / limit, note: spent >= limit && joined("Used up", reset && `starts again ${relative(reset)}`),
  };
}

function windowLine({ account, machine, minutes, used, reset }) {
  const over = reset && new Date(reset) < Date.now();
  return {
    key: [account, machine, minutes].join(), name: joined(account, machine, minutes && duration(minutes * 60)),
    figure: over ? "Reset" : `${Math.round(used * 100)}% used`, fraction: over ? 0 : used,
    note: reset && !over && `Resets ${relative(reset)} (${dayAndTime(reset)})`,
  };
}

function tiles(agents, days, unit) {
  const spent = sum(agents.map((line) => line.spent));
  const tile = (label, figure) => el("div", { class: "card" }, el("dt", {}, label), el("dd", {}, figure));
  return [
    tile("Today", unit.format(sum(agents.map((line) => line.values.at(-1))))),
    tile(`Last ${days.length} days`, unit.format(spent)),
    tile("Average day", unit.format(spent / days.length)),
    tile("Turns", whole(sum(agents.map((line) => line.turns)))),
  ];
}

export function mountUsage(element, signal) {
  const view = fromTemplate("usage");
  const showChart = dayChart(view.chart);
  const agentList = new PagedList(meters(view.agents), view.moreAgents, 10);
  const budgetList = new PagedList(meters(view.budgets), view.moreBudgets, 8);
  const windowList = meters(view.windows);
  const choices = new KeyedList(view.agent, (name) => name, (name) => ({ root: el("option", { value: name }, name || "All agents") }));
  let report = null;
  let failure = null;

  function draw() {
    const { days = [], totals: all, budgets, windows } = report ?? {};
    const totals = (all ?? []).filter((total) => !kept.agent || total.agent === kept.agent);
    const unitName = kept.unit || (totals.length === 0 || totals.some((total) => total.cost_usd > 0) ? "usd" : "tokens");
    const unit = units[unitName];
    choices.show([...new Set(["", kept.agent, ...(all ?? []).map((total) => total.agent)])].sort());
    view.agent.value = kept.agent;
    showPeriods([7, 30, 90].map((value) => ({ value, label: `${value} days` })), kept.days);
    showUnits([{ value: "usd", label: "Dollars" }, { value: "tokens", label: "Tokens" }], unitName);
    const none = { icon: "chart", title: "Nothing was spent in these days", text: "Each turn's tokens and cost are counted here, by day and by agent." };
    showEmpty(view.empty, report ? totals.length === 0 && none : unread(failure));
    view.spent.hidden = view.byAgent.hidden = totals.length === 0;
    view.limits.hidden = !report;
    showText(view.missing, report?.missing && `Not complete: ${report.missing.join("; ")}.`);
    if (!report) return;

    const agents = byAgent(totals, days, unit);
    const limits = (budgets ?? []).filter((budget) => !kept.agent || [kept.agent, ""].includes(budget.agent));
    const daily = limits.find((budget) => budget.agent === kept.agent && budget.period === "day" && budget.unit === unitName);
    view.tiles.replaceChildren(...tiles(agents, days, unit));
    if (totals.length > 0) showChart({ days, series: seriesOf(agents, days), limit: daily?.limit, ...unit });
    agentList.show(agents.map(({ agent, name, spent, turns, tokens, colour }) => ({
      key: agent, name, colour, link: agent && agentLink(agent), fraction: spent / agents[0].spent || 0,
      figure: spent > 0 ? unit.format(spent) : "No cost reported", note: joined(count(turns, "turn"), unitName === "usd" && `${compact(tokens)} tokens`),
    })));
    budgetList.show(limits.map(budgetLine).sort((a, b) => b.fraction - a.fraction));
    windowList.show((windows ?? []).map(windowLine));
    view.noBudgets.hidden = limits.length > 0;
    view.noWindows.hidden = windows?.length > 0;
  }

  const load = serially(async () => {
    try {
      report = await get(`api/usage?days=${kept.days}`, { signal });
    } catch (error) {
      failure = error;
      if (report?.days.length !== kept.days) report = null;
    }
    draw();
  });

  const choose = (change) => {
    Object.assign(kept, change);
    draw();
  };
  const showUnits = chips(view.units, (unit) => choose({ unit }));
  const showPeriods = chips(view.periods, (days) => {
    choose({ days });
    load();
  });
  view.agent.addEventListener("change", () => choose({ agent: view.agent.value }));
  on("fresh changed:usage", signal, load);
  on("link tick", signal, draw);
  load();
  draw();
  element.append(view.root);
}
