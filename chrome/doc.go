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
package chrome
