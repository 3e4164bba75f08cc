// A chart of stacked bars, one for each day.

import { el } from "./dom.js";
import { shortDay } from "./format.js";

const dateOf = (day) => shortDay(new Date(`${day}T12:00`));
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// sized sets a length through the DOM, since the page's policy allows no style attribute.
export function sized(element, fraction) {
  element.style.setProperty("--size", `${(100 * Math.min(fraction, 1)).toFixed(2)}%`);
  return element;
}

// marksUpTo returns a few round numbers, from 0 to one that reaches peak.
function marksUpTo(peak) {
  const power = 10 ** Math.floor(Math.log10(peak / 5));
  const step = power * ([1, 2, 5].find((n) => n * power * 5 >= peak) ?? 10);
  return Array.from({ length: Math.ceil(peak / step) + 1 }, (_, i) => i * step);
}

// dayChart fills parent, and returns a function that shows {days, series, limit, format, tick}.
// A series is {name, colour, values}. The legend has the figures of the day that
// the pointer or the arrow keys choose.
export function dayChart(parent) {
  const heading = el("p", { class: "muted small push" });
  const plot = el("div", { class: "plot", tabindex: 0, role: "slider", "aria-label": "Usage by day", "aria-valuemin": 0 });
  const legend = el("ul", { class: "plain legend" });
  parent.append(el("div", { class: "row" }, el("h2", {}, "By day"), heading), plot, legend);
  let data, bars;
  let chosen = null;

  function choose(index) {
    const { days, series, format } = data;
    chosen = index === null ? null : Math.max(0, Math.min(index, days.length - 1));
    const at = chosen ?? days.length - 1;
    const total = `${dateOf(days[at])}: ${format(sum(series.map((s) => s.values[at])))}`;
    heading.textContent = total;
    plot.classList.toggle("choosing", chosen !== null);
    for (const [i, bar] of [...bars.children].entries()) bar.classList.toggle("chosen", i === chosen);
    plot.ariaValueMax = days.length - 1;
    plot.ariaValueNow = at;
    plot.ariaValueText = [total, ...series.filter((s) => s.values[at] > 0).map((s) => `${s.name} ${format(s.values[at])}`)].join(", ");
    legend.replaceChildren(...series.map((s) =>
      el("li", { "data-series": s.colour }, el("span", { class: "clip" }, s.name), el("span", { class: "muted" }, format(s.values[at])))));
  }

  const point = (event) => {
    const { left, width } = bars.getBoundingClientRect();
    choose(Math.floor(((event.clientX - left) / width) * data.days.length));
  };
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && choose(null));
  plot.addEventListener("blur", () => choose(null));
  plot.addEventListener("keydown", (event) => {
    const at = chosen ?? data.days.length - 1;
    const to = { ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1, Home: 0, End: Infinity }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(to);
  });

  return (next) => {
    data = next;
    const { days, series, limit, tick } = data;
    const peak = Math.max(...days.map((_, i) => sum(series.map((s) => s.values[i]))));
    // A budget far above the bars would flatten them.
    const near = limit > 0 && limit <= 4 * peak;
    const marks = marksUpTo(Math.max(peak, near ? limit : 0) || 4);
    const top = marks.at(-1);
    const every = Math.ceil(days.length / 7);
    bars = el("div", { class: "bars" }, days.map((day, i) => el("div", { class: "bar" },
      series.filter((s) => s.values[i] > 0).map((s) => sized(el("span", { "data-series": s.colour }), s.values[i] / top)),
      (days.length - 1 - i) % every === 0 && el("small", {}, dateOf(day)))));
    const rules = marks.map((mark) => sized(el("div", { class: "rule" }, el("small", {}, tick(mark))), mark / top));
    plot.replaceChildren(...rules, bars);
    if (near) plot.append(sized(el("div", { class: "rule limit" }, el("small", {}, `Daily budget ${tick(limit)}`)), limit / top));
    choose(chosen);
  };
}
