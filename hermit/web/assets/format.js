// Numbers, times and states in words.

// A formatter takes milliseconds to make, so each is made at its first use.
function formatter(kind, options) {
  let made;
  return (value) => (made ??= new Intl[kind](undefined, options)).format(value);
}

export const clock = formatter("DateTimeFormat", { timeStyle: "short" });
export const fullTime = formatter("DateTimeFormat", { dateStyle: "full", timeStyle: "short" });
export const shortDay = formatter("DateTimeFormat", { month: "short", day: "numeric" });
const longDay = formatter("DateTimeFormat", { weekday: "short", month: "short", day: "numeric" });
const yearDay = formatter("DateTimeFormat", { dateStyle: "medium" });

export const whole = (n) => String(n).replace(/\B(?=(\d{3})+$)/g, ",");
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
export const tokensOf = (usage) => usage.input_tokens + usage.output_tokens;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export function compact(n) {
  for (const [size, suffix] of [[1e9, "B"], [1e6, "M"], [1e3, "k"]]) {
    if (n >= size * 0.9995) return `${Number((n / size).toFixed(n >= size * 10 ? 0 : 1))}${suffix}`;
  }
  return String(Math.round(n));
}

export function dollars(n) {
  if (n > 0 && n < 0.005) return "<$0.01";
  return n >= 1000 ? `$${whole(Math.round(n))}` : `$${n.toFixed(2)}`;
}

// spending gives tokens where the CLI reports no cost.
export function spending(usage) {
  if (usage?.cost_usd) return dollars(usage.cost_usd);
  return usage && tokensOf(usage) ? `${compact(tokensOf(usage))} tokens` : "";
}

export function duration(seconds) {
  if (seconds < 59.5) return `${Math.max(1, Math.round(seconds))} s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)} min`;
  return seconds < 36 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  if (seconds > 0) return seconds < 60 ? "within a minute" : `in ${duration(seconds)}`;
  return seconds > -60 ? "just now" : `${duration(-seconds)} ago`;
}

export function day(time) {
  const date = new Date(time);
  const now = new Date();
  const apart = Math.round((new Date(time).setHours(12, 0) - new Date().setHours(12, 0)) / 86_400_000);
  const near = ["Yesterday", "Today", "Tomorrow"][apart + 1];
  return near ?? (date.getFullYear() === now.getFullYear() ? longDay(date) : yearDay(date));
}

export const dayAndTime = (time) => `${day(time)}, ${clock(new Date(time))}`;

// The states, in the order in which they matter.
export const states = new Map([
  ["stuck", { label: "Stuck", tone: "bad" }],
  ["waiting", { label: "Waiting", tone: "warn" }],
  ["running", { label: "Running", tone: "good" }],
  ["paused", { label: "Paused", tone: "warn" }],
  ["idle", { label: "Idle", tone: "info" }],
  ["down", { label: "Down", tone: "plain" }],
  ["away", { label: "Away", tone: "plain" }],
  ["hibernated", { label: "Hibernated", tone: "plain" }],
]);

// A paused agent finishes its turn, so until then it counts as running.
export const stateOf = (agent) => (agent.paused && !["running", "stuck"].includes(agent.state) ? "paused" : agent.state);
export const lookOf = (agent) => states.get(stateOf(agent)) ?? { label: agent.state, tone: "plain" };

export const agentLink = (name, rest = "") => `#/agents/${encodeURIComponent(name)}${rest}`;

// matcher returns a test of whether some fields have all the words of a search.
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (...fields) => {
    if (words.length === 0) return true;
    const text = fields.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}
