package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/upgrade"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

const (
	// versionLasts bounds how long a version is remembered, since a launcher may
	// stay the same while what it starts is upgraded.
	versionLasts    = time.Hour
	versionPatience = 3 * time.Second
)

// A knownVersion is what a program said, and what its file was like then.
type knownVersion struct {
	File    string    `json:"file"`
	Asked   time.Time `json:"asked"`
	Version string    `json:"version"`
}

// Untested returns a line for each CLI in use whose version is not the tested one.
// It remembers versions in the root, because a CLI is slow to give its own.
func Untested(ctx context.Context, root hermit.Root, table hosts.Table, members []fleet.Member) (lines []string) {
	for _, entry := range table {
		if !slices.ContainsFunc(members, func(m fleet.Member) bool { return m.Host == entry.Name }) {
			continue
		}
		if version := versionOf(ctx, root, entry); version != "" && version != entry.Tested {
			lines = append(lines, fmt.Sprintf("%s is version %s, and hermitkit is tested with %s", entry.Title, version, entry.Tested))
		}
	}
	return lines
}

// versionOf returns "" for a program that is missing or gives none. Doctor says why.
func versionOf(ctx context.Context, root hermit.Root, entry hosts.Entry) string {
	memory := root.Private("versions", entry.Name+".json")
	path, _ := exec.LookPath(entry.Bin)
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	file := fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
	var known knownVersion
	data, _ := os.ReadFile(memory)
	if json.Unmarshal(data, &known) == nil && known.File == file && time.Since(known.Asked).Abs() < versionLasts {
		return known.Version
	}
	known = knownVersion{File: file, Asked: time.Now(), Version: askVersion(ctx, path, entry.HomeVar)}
	_, unprepared := os.Stat(root.Private()) // a root that is yet to be adopted is left as it is
	if data, err := json.Marshal(known); err == nil && unprepared == nil && ctx.Err() == nil {
		_ = hermit.WriteFile(memory, data) // then it is asked again
	}
	return known.Version
}

// askVersion gives the CLI a home of its own, since Codex writes there at any start.
func askVersion(ctx context.Context, program, homeVariable string) string {
	home, err := os.MkdirTemp("", "hermitctl-version")
	if err != nil {
		return ""
	}
	defer os.RemoveAll(home)
	ctx, cancel := context.WithTimeout(ctx, versionPatience)
	defer cancel()
	out, err := runIn(ctx, hermit.ChildEnv(nil, homeVariable+"="+home), "", program, "--version")
	if err != nil {
		return ""
	}
	return versionIn(out)
}

// fleet finds a fleet that does not answer, or is older than this program.
func (e *exam) fleet(ctx context.Context) {
	client := local.Client{Root: e.Config.Root, Patience: 5 * time.Second}
	if client.Frozen(ctx) != nil {
		e.add("fleet", Fail, local.ErrNotResponding.Error(), "if it was suspended, as by Ctrl-Z, continue it; otherwise restart it")
	} else if old, is := upgrade.CheckFleet(ctx, client, e.Self); is {
		e.add("fleet", Warn, old.Detail, old.Mend)
	}
}
