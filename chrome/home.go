package chrome

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// The files of a workspace, as create-hermit-agent lays them out.
const (
	browserDir = "browser"
	noticeFile = "chrome.json"
	logFile    = "chrome.log"
	profileDir = "user-data"
)

// A home is where one browser's files are. Clones may share one.
type home struct {
	// owner is the agent whose workspace holds browser/. It is Sandboxed unless
	// we know that the workspace is to be trusted.
	owner hermit.Agent
	// outside is where browser/ leads, if that is not a sibling's.
	outside string
}

// ProfileOwner names the agent whose browser a uses: a itself, or the one that its
// browser/ is a link to. A sandboxed agent can share only its parent's.
func ProfileOwner(a hermit.Agent) string { return findHome(a).owner.Name }

func findHome(a hermit.Agent) home {
	const longestChain = 8 // of clones of clones
	owner := a
	for range longestChain {
		next, ok := lender(owner)
		if !ok {
			break
		}
		owner = next
	}
	if owner.Name != a.Name && (!a.Sandboxed || owner.Name == a.Parent) {
		return home{owner: owner}
	}
	link := filepath.Join(a.Dir(), browserDir)
	if _, err := os.Readlink(link); err == nil && !a.Sandboxed {
		outside, _ := filepath.EvalSymlinks(link)
		return home{owner: a, outside: outside}
	}
	return home{owner: a} // where a link that leaves the workspace is refused
}

// lender returns the sibling whose browser/ a's is a link to. That folder need
// not exist yet.
func lender(a hermit.Agent) (hermit.Agent, bool) {
	target, err := os.Readlink(filepath.Join(a.Dir(), browserDir))
	if err != nil {
		return a, false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(a.Dir(), target)
	}
	workspace, name := filepath.Split(filepath.Clean(target))
	sibling := hermit.Agent{Root: a.Root, Name: filepath.Base(workspace), Sandboxed: true}
	return sibling, name == browserDir && sameFile(workspace, sibling.Dir())
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// place returns browser/ as a folder that no access may leave, and a name in it.
func (h home) place() (hermit.Agent, string) {
	if h.outside != "" {
		return hermit.Agent{Root: hermit.Root(filepath.Dir(h.outside)), Name: filepath.Base(h.outside)}, "."
	}
	return hermit.Agent{Root: h.owner.Root, Name: h.owner.Name}, browserDir
}

func (h home) path(elem ...string) string {
	within, dir := h.place()
	return filepath.Join(within.Dir(), dir, filepath.Join(elem...))
}

// A notice is chrome.json, which tells the agent's tools where its browser is.
// The agent can write it, so what it says is checked before it is acted on.
type notice struct {
	Port    int    `json:"cdp_port"`
	PID     *int   `json:"pid"`
	Profile string `json:"user_data_dir"`
	Bin     string `json:"chrome_bin"`

	broken error // why some or all of the file could not be read
}

// running reports whether some process has the pid, which proves nothing more.
func (n notice) running() bool {
	if n.PID == nil {
		return false
	}
	_, err := hermit.FindProcess(*n.PID)
	return err == nil
}

func (h home) noticeJSON() []byte {
	within, dir := h.place()
	data, _ := within.ReadFile(filepath.Join(dir, noticeFile))
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

// notice returns what can be read of chrome.json. The next start mends the rest.
func (h home) notice() (n notice) {
	if data := h.noticeJSON(); len(data) > 0 {
		n.broken = json.Unmarshal(data, &n)
	}
	if n.Port < 0 || n.Port > maxPort {
		n.Port, n.broken = 0, fmt.Errorf("%d is not a port", n.Port)
	}
	return n
}

// A record is what we know of a browser, kept where no sandboxed agent can write.
type record struct {
	Port int    `json:"port"`
	Bin  string `json:"bin"`
	// Launcher is set from the claim of the port until Chrome has announced it.
	Launcher hermit.Process `json:"launcher,omitzero"`
	Process  hermit.Process `json:"process,omitzero"`
	// URL is what Chrome announced. It holds an id that is new at each start.
	URL     string    `json:"url,omitempty"`
	Stopped time.Time `json:"stopped,omitzero"`
}

func (h home) private(name string) string { return h.owner.Private("chrome", name) }

func (h home) record() (r record, err error) {
	path := h.private("record.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return record{}, fmt.Errorf("read %s: %w", path, err)
	}
	return r, nil
}

func (h home) setRecord(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return hermit.WriteFile(h.private("record.json"), append(data, '\n'))
}

// publish writes chrome.json from r, and keeps the fields that it does not know.
func (h home) publish(r record) error {
	n := notice{Port: r.Port, Profile: h.path(profileDir), Bin: r.Bin}
	if r.Process.PID != 0 {
		n.PID = &r.Process.PID
	}
	old := h.noticeJSON()
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(old, &fields) // a broken file is replaced
	ours, _ := json.Marshal(n)       // strings and numbers cannot fail
	_ = json.Unmarshal(ours, &fields)
	data, _ := json.MarshalIndent(fields, "", "  ")
	if data = append(data, '\n'); bytes.Equal(data, old) {
		return nil
	}
	within, dir := h.place()
	return within.WriteFile(filepath.Join(dir, noticeFile), data)
}

// port returns the port on record, or 0. Another launcher may have written
// chrome.json since our Chrome ended.
func (h home) port(r record, n notice) int {
	if n.Port == 0 || r.Port != 0 && (h.owner.Sandboxed || r.Process.Alive()) {
		return r.Port
	}
	return n.Port
}

// group holds the browser's processes, crash handlers and half-made starts included.
func (h home) group() *hermit.Group {
	// SIGTERM would lose the cookies of the last half minute.
	return &hermit.Group{Records: h.private("groups"), Detached: true, Signal: os.Interrupt, Grace: stopGrace}
}

// prepare makes the profile ready for a start, and returns a new log. The
// caller holds the browser's lock, and knows that no Chrome of ours runs.
func (h home) prepare() (*os.File, error) {
	within, dir := h.place()
	root, err := within.Workspace(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	profile, log := filepath.Join(dir, profileDir), filepath.Join(dir, logFile)
	if err := root.MkdirAll(profile, 0o700); err != nil {
		return nil, fmt.Errorf("make the profile %s: %w", h.path(profileDir), err)
	}
	// Chrome recovers a stale lock by itself, unless another machine's name is
	// on it: then it waits for ever. A moved or renamed machine leaves those.
	holder, err := root.Readlink(filepath.Join(profile, "SingletonLock"))
	if host, _ := os.Hostname(); err == nil && lockHost(holder) != host {
		for _, name := range []string{"SingletonLock", "SingletonSocket", "SingletonCookie"} {
			_ = root.Remove(filepath.Join(profile, name))
		}
	}
	_ = root.Remove(log)
	return root.OpenFile(log, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
}

// lockHost returns the HOST of a profile lock's HOST-PID.
func lockHost(holder string) string { return holder[:max(0, strings.LastIndexByte(holder, '-'))] }
