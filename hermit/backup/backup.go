// Package backup puts a fleet, or some of its agents, into one archive, and
// restores them under any home and path with their conversations.
//
// The fleet may run meanwhile. An agent's queue is read as it stood at one moment,
// then its other files, and last its transcripts, so that whatever counts as
// answered is also remembered. Conversations are carried for each host that is a
// [hermit.Carrier], and a CLI's login never is.
//
// [Restore] unpacks into a private folder, and moves nothing into place until the
// whole archive has proved sound. It writes only in the root and in the CLIs'
// folders of conversations, and refuses "..", an absolute path, a device, a hard
// link and a file below a link. Names that differ only by case cannot be restored
// on a disk that ignores case.
//
// # What is carried
//
// A part's records need no code: what is in [hermit.Agent.Private] goes with the
// agent, and the rest of .hermit with the whole fleet. Sockets, records of processes,
// .hermit/bin, and its files called *.lock or .tmp-* are left out.
//
// A file that grows is taken up to the size that it had, and a transcript up to its
// last whole line. Modes and times are kept, except that the user can read every
// file and write in every folder. Hard links, owners and extended attributes are not.
//
// Symbolic links stay links, and one into the old root leads into the new. Only a
// workspace, a settings file or a part of .hermit that is itself a link is followed.
// Git worktrees in the root are tied to their restored repository. Paths are changed
// in settings, queued messages, .claude/settings*.json and .mcp.json; a path in the
// old home that exists only there stays, unless it is a CLI's home.
package backup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// ErrDamaged means that an archive is cut short, changed, or no backup at all.
var ErrDamaged = errors.New("this is not a sound backup")

// Options are for [Write] and [Restore]. The zero value takes everything.
type Options struct {
	// Agents limits the work to these, and leaves out what is the whole fleet's:
	// hermit.toml, its bot, its owner and its keys.
	Agents []string
	// Progress, if set, is called often, from the calling goroutine.
	Progress func(Progress)
}

// Progress is how far the work has come.
type Progress struct {
	// Agent is the one whose turn it is, and number Nth of Agents. It is empty
	// for the fleet's own files.
	Agent       string
	Nth, Agents int
	// Files and Bytes count what is done, before compression.
	Files int
	Bytes int64
}

// A Report says what was written or restored.
type Report struct {
	Agents        []string
	Conversations int
	Files         int
	Bytes         int64
	// Notes tell a person what was left out on purpose, changed, or is theirs to do.
	Notes []string
	// Missing names what [Write] should have taken and could not read. The archive
	// is sound, and has the rest.
	Missing []string
}

// A tally keeps the Report of work under way.
type tally struct {
	Report
	agent string
	tell  func(Progress)
}

func (t *tally) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.Notes, text) {
		t.Notes = append(t.Notes, text)
	}
}

func (t *tally) turnTo(agent string) {
	t.agent = agent
	t.count(0, 0)
}

func (t *tally) count(files int, bytes int64) {
	t.Files += files
	t.Bytes += bytes
	if t.tell == nil {
		return
	}
	p := Progress{Agents: len(t.Agents), Files: t.Files, Bytes: t.Bytes}
	if i, found := slices.BinarySearch(t.Agents, t.agent); found {
		p.Agent = t.agent
		p.Nth = i + 1
	}
	t.tell(p)
}

// Write counts bytes.
func (t *tally) Write(p []byte) (int, error) {
	t.count(0, int64(len(p)))
	return len(p), nil
}

// An archive is a tar file in gzip, with these entries in this order.
const (
	manifestEntry = "hermitkit-backup.json"
	rootPrefix    = "root/"          // the root's files
	cargoPrefix   = "conversations/" // AGENT/N/, the parcels of that agent's Nth load
	endEntry      = "end.json"

	format     = 1
	privateDir = ".hermit"
	// maxDepth is how many folders deep a file may lie.
	maxDepth = 256
)

type manifest struct {
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// Roots and Homes are the root and the user's home, as given and free of links.
	Roots []string `json:"roots"`
	Homes []string `json:"homes"`
	// Whole says that the fleet's own files are there too.
	Whole  bool     `json:"whole"`
	Agents []string `json:"agents"`
}

// An ending is what is known only once all is written.
type ending struct {
	Entries int               `json:"entries"`
	Loads   map[string][]load `json:"loads"`
}

// A load is an agent's conversations from one folder of one CLI.
type load struct {
	Host     string   `json:"host"`
	Home     string   `json:"home"`
	Sessions []string `json:"sessions"`
}

func cargoDir(agent string, n int) string { return fmt.Sprintf("%s%s/%d", cargoPrefix, agent, n) }

// ownerOf returns the agent, if any of these sorted ones, to which a path in the root
// belongs. So that a later part's records are carried too, that is true of every
// .hermit/X/AGENT.
func ownerOf(name string, agents []string) string {
	parts := strings.SplitN(name, "/", 4)
	owner := strings.TrimSuffix(parts[0], ".toml")
	if parts[0] == privateDir && len(parts) > 2 && !isFleetsOwn(parts[1]) {
		owner = parts[2]
	}
	if _, found := slices.BinarySearch(agents, owner); !found {
		return ""
	}
	return owner
}

// isFleetsOwn reports a folder of .hermit in which an agent's name is a coincidence.
func isFleetsOwn(folder string) bool {
	return slices.Contains([]string{"web", "cluster", "journal", usageDir, "received", "runs", "workers", "groups", "bin", "problems"}, folder)
}

func carrierOf(config fleet.Config, host string) (hermit.Carrier, error) {
	cli, _ := config.CLIs.Find(host) // one that is not in the table has no Host
	if carrier, ok := hermit.HostAs[hermit.Carrier](cli.Host); ok {
		return carrier, nil
	}
	return nil, fmt.Errorf("the host %s cannot carry conversations: %w", host, errors.ErrUnsupported)
}

// choose returns the wanted ones of all, sorted, or all if none is wanted.
func choose(all, wanted []string, where string) ([]string, error) {
	if len(wanted) == 0 {
		return all, nil
	}
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("there is no agent %q in %s, which has: %s", name, where, listed(all))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(wanted))), nil
}

func listed(names []string) string {
	const most = 12
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
