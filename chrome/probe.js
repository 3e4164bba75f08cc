// Reports whether a document is at rest. With begin, it forgets what came before.
(begin => {
  const key = Symbol.for('hermitkit'), longestTimer = 1500, longestChain = 3000, abandonedAfter = 15000;
  if (!window[key]) {
    const w = {timers: new Set(), depth: 0};
    Object.defineProperty(window, key, {value: w});
    const abandoned = () => performance.now() - w.asked > abandonedAfter;
    // A clock or a polling loop would never be at rest. So a timer is not counted if
    // a timer sets it, if one like it has fired, or if many have.
    window.setTimeout = new Proxy(setTimeout, {apply(set, self, args) {
      const [run, delay] = args;
      if (typeof run !== 'function' || delay > longestTimer) return Reflect.apply(set, self, args);
      args[0] = function (...given) {
        if (w.timers.delete(id)) {
          w.changed = performance.now();
          if (!w.fired.has(delay)) w.waited += Number(delay) || 0;
          w.fired.add(delay);
        }
        w.depth++;
        try { return run.apply(this, given); } finally { w.depth--; }
      };
      const id = Reflect.apply(set, self, args);
      if (!w.depth && !w.fired.has(delay) && w.waited < longestChain && !abandoned()) w.timers.add(id);
      return id;
    }});
    for (const name of ['clearTimeout', 'clearInterval']) {
      window[name] = new Proxy(window[name], {apply(clear, self, args) {
        w.timers.delete(args[0]);
        return Reflect.apply(clear, self, args);
      }});
    }
    // For the same reason, only the first change of each node counts.
    w.observer = new MutationObserver(changes => {
      if (abandoned()) return w.observer.disconnect();
      for (const {target} of changes) {
        if (!w.seen.has(target)) w.changed = performance.now();
        w.seen.add(target);
      }
    });
  }
  const w = window[key];
  w.asked = performance.now();
  if (begin || !w.seen) {
    w.timers.clear();
    w.fired = new Set();
    w.waited = 0;
    w.seen = new WeakSet();
    w.changed = w.asked;
  }
  w.observer.observe(document, {subtree: true, childList: true, characterData: true});
  return {
    working: w.timers.size > 0 || document.readyState !== 'complete',
    idle: w.asked - w.changed, hidden: document.hidden, title: String(document.title), url: location.href,
  };
})
