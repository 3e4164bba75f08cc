package chrome

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"

	"github.com/hermitkit/hermitkit/hermit"
)

// ErrStale means that a reference's element has left the page, or the page its tab.
var ErrStale = errors.New("stale reference")

// A memory is what lasts from one call to the next. It is used under a lock.
type memory struct {
	// Browser is the URL of the Chrome that the tabs belong to.
	Browser  string            `json:"browser"`
	Current  target.ID         `json:"current"`
	Previous target.ID         `json:"previous"`
	Tabs     map[target.ID]int `json:"tabs"`
	LastTab  int               `json:"last_tab"`
	// LastRef only grows, so an old reference never names another element.
	LastRef   int                       `json:"last_ref"`
	Documents map[cdp.FrameID]*document `json:"documents"`
	// Downloads has the names that unfinished downloads asked for, by their ids.
	Downloads map[string]string `json:"downloads"`
}

// A document is what a frame showed when it was last outlined.
type document struct {
	Tab    target.ID                 `json:"tab"`
	Loader cdp.LoaderID              `json:"loader"`
	Refs   map[cdp.BackendNodeID]int `json:"refs"`
}

func (h home) recall(browser string) (*memory, error) {
	m := &memory{}
	data, err := os.ReadFile(h.private("tabs.json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	damaged := json.Unmarshal(data, m) != nil || m.Tabs == nil || m.Documents == nil || m.Downloads == nil
	if damaged || m.Browser != browser {
		m = &memory{
			Browser: browser, LastRef: m.LastRef,
			Tabs: map[target.ID]int{}, Documents: map[cdp.FrameID]*document{}, Downloads: map[string]string{},
		}
	}
	return m, nil
}

func (h home) remember(m *memory) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(h.private("tabs.json")); bytes.Equal(old, data) {
		return nil
	}
	return hermit.WriteFile(h.private("tabs.json"), data)
}

// update numbers new tabs and forgets closed ones. If the current one was
// closed, the one before it takes its place, or else the newest.
func (m *memory) update(tabs []*target.Info) {
	open := map[target.ID]bool{}
	var newest target.ID
	for _, t := range tabs {
		open[t.TargetID] = true
		if m.number(t.TargetID) > m.Tabs[newest] {
			newest = t.TargetID
		}
	}
	maps.DeleteFunc(m.Tabs, func(id target.ID, _ int) bool { return !open[id] })
	maps.DeleteFunc(m.Documents, func(_ cdp.FrameID, d *document) bool { return d == nil || !open[d.Tab] })
	if !open[m.Current] {
		m.Current = newest
		if open[m.Previous] {
			m.Current = m.Previous
		}
	}
}

func (m *memory) switchTo(tab target.ID) {
	if tab != m.Current {
		m.Previous, m.Current = m.Current, tab
	}
	m.number(tab)
}

func (m *memory) number(tab target.ID) int {
	if m.Tabs[tab] == 0 {
		m.LastTab++
		m.Tabs[tab] = m.LastTab
	}
	return m.Tabs[tab]
}

func (m *memory) tab(number int) (target.ID, error) {
	for id, n := range m.Tabs {
		if n == number {
			return id, nil
		}
	}
	return "", fmt.Errorf("there is no tab %d", number)
}

// ref returns the reference of a node in the current tab, the same each time.
func (m *memory) ref(f frame, node cdp.BackendNodeID) string {
	d := m.Documents[f.ID]
	if d == nil || d.Loader != f.LoaderID || d.Refs == nil {
		d = &document{Tab: m.Current, Loader: f.LoaderID, Refs: map[cdp.BackendNodeID]int{}}
		m.Documents[f.ID] = d
	}
	if d.Refs[node] == 0 {
		m.LastRef++
		d.Refs[node] = m.LastRef
	}
	return "@e" + strconv.Itoa(d.Refs[node])
}

// lookUp finds a reference among the current tab's frames.
func (m *memory) lookUp(ref string, frames map[cdp.FrameID]frame) (frame, cdp.BackendNodeID, error) {
	digits, ok := strings.CutPrefix(strings.TrimPrefix(ref, "@"), "e")
	number, err := strconv.Atoi(digits)
	if !ok || err != nil || number < 1 {
		return frame{}, 0, fmt.Errorf("%q is not a reference: take one such as @e3 from a snapshot", ref)
	}
	if number > m.LastRef {
		return frame{}, 0, fmt.Errorf("no snapshot has given the reference %s", ref)
	}
	for id, d := range m.Documents {
		for node, n := range d.Refs {
			f, shown := frames[id]
			switch {
			case n != number:
			case d.Tab != m.Current:
				return frame{}, 0, fmt.Errorf("%s is in tab %d, and the current tab is %d", ref, m.Tabs[d.Tab], m.Tabs[m.Current])
			case shown && f.LoaderID == d.Loader:
				return f, node, nil
			}
		}
	}
	return frame{}, 0, stale(ref)
}

func stale(ref string) error {
	return fmt.Errorf("%w: %s is no longer on the page; take a new snapshot", ErrStale, ref)
}
