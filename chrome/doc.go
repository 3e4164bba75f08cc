// Package chrome gives each agent a Chrome of its own, on a DevTools port that
// is provably its own.
//
// A port that answers proves nothing: when 127.0.0.1 is taken, Chrome moves to
// [::1] in silence, and tools then drive someone else's browser. So there are
// three layers. [Port] and [Ports] choose a port that no one else has claimed.
// [Browser] accepts only what its own child announces, and checks again on each
// later use. [Collisions] finds what other programs have got wrong.
//
// [Browser.Open], [Browser.Snapshot], [Browser.Click] and their kin drive it by
// an outline that a model can read. Each call connects, acts and lets go.
//
// Port and Ports need no fleet, and a Browser needs only a folder inside
// one that it may write.
//
// # Ports
//
// A sibling's recorded port is taken while that agent is alive or its Chrome runs.
// If it is hibernated, or its Chrome stopped within the hour, the port is used
// only when there is no other. A start counts once the child has announced
// 127.0.0.1 and the chosen port, with an id that is new each time. A stranger on
// the port is neither adopted nor signalled. A Chrome that create-hermit-agent
// started is taken over if it confirms its pid and profile over DevTools.
//
// # Waiting
//
// An action waits for the loads and requests that it starts, for timers of up to
// 1.5 s, and then for 40 ms with no change. To that end the page's setTimeout is
// watched, which a page can detect. After 5 s for a request, or 10 s in all, it
// returns with [Page.Busy]. It waits up to 20 s for a download, which never
// replaces a file.
//
// # Files
//
// In the workspace, browser/ has user-data/, downloads/, chrome.log, and
// chrome.json with cdp_port, pid, user_data_dir and chrome_bin for the agent's own
// tools. The record that is acted on is under .hermit: a sandboxed agent's pid and
// chrome_bin are never trusted. A clone whose browser/ links to its parent's
// shares that Chrome, which hibernation stops when the last of them sleeps.
package chrome
