package reaper

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
)

// A Report is what came of reaping a fleet.
type Report struct {
	// Plan is what was done, or after a dry run what would be.
	Plan
	DryRun bool
	// Agents names those that were looked at, and Skipped the others.
	Agents  []string
	Skipped []Skip
	// Files are those that went, or would, for being older than Fleet.FileAge.
	Files []File
}

// A Skip is an agent whose sessions were all left alone.
type Skip struct {
	Agent  string `json:"agent"`
	Reason string `json:"reason"`
}

// String gives the counts and bytes of each agent, as a table.
func (r Report) String() string {
	type tally struct {
		reaped, kept int
		bytes        int64
	}
	var total tally
	by := map[string]tally{}
	for _, v := range r.Reap {
		t := by[v.Agent]
		by[v.Agent] = tally{t.reaped + 1, t.kept, t.bytes + v.Bytes}
		total.bytes += v.Bytes
	}
	for _, v := range r.Keep {
		t := by[v.Agent]
		t.kept++
		by[v.Agent] = t
	}

	var b strings.Builder
	heading, verb := "REAPED", "Moved"
	if r.DryRun {
		heading, verb = "TO REAP", "Dry run: would move"
	}
	if len(r.Agents) > 0 {
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "AGENT\t%s\tSIZE\tKEPT\n", heading)
		for _, name := range r.Agents {
			fmt.Fprintf(table, "%s\t%d\t%s\t%d\n", name, by[name].reaped, size(by[name].bytes), by[name].kept)
		}
		table.Flush()
	}
	for _, s := range r.Skipped {
		fmt.Fprintf(&b, "Skipped %s: %s\n", s.Agent, s.Reason)
	}
	noun := "sessions"
	if len(r.Reap) == 1 {
		noun = "session"
	}
	fmt.Fprintf(&b, "%s %d %s (%s) to the recycle bin.", verb, len(r.Reap), noun, size(total.bytes))
	if len(r.Files) > 0 {
		var bytes int64
		for _, f := range r.Files {
			bytes += f.Bytes
		}
		fmt.Fprintf(&b, "\n%s %s of received files to the recycle bin.", verb, size(bytes))
	}
	return b.String()
}

func size(n int64) string {
	switch {
	case n < 1e3:
		return fmt.Sprintf("%d B", n)
	case n < 1e6:
		return fmt.Sprintf("%.1f kB", float64(n)/1e3)
	case n < 1e9:
		return fmt.Sprintf("%.1f MB", float64(n)/1e6)
	}
	return fmt.Sprintf("%.1f GB", float64(n)/1e9)
}

// MarshalJSON gives an object with dry_run and the lists reaped, kept and
// skipped, none of them null, and the list files if it is not empty.
func (r Report) MarshalJSON() ([]byte, error) {
	type entry struct {
		Agent   string   `json:"agent"`
		Session string   `json:"session_id"`
		Bytes   *int64   `json:"bytes,omitempty"`
		Paths   []string `json:"paths,omitempty"`
		Reason  string   `json:"reason,omitempty"`
	}
	reaped, kept := []entry{}, []entry{}
	for _, v := range r.Reap {
		reaped = append(reaped, entry{Agent: v.Agent, Session: v.ID, Bytes: &v.Bytes, Paths: v.Paths})
	}
	for _, v := range r.Keep {
		kept = append(kept, entry{Agent: v.Agent, Session: v.ID, Reason: v.Reason})
	}
	return json.Marshal(struct {
		DryRun  bool    `json:"dry_run"`
		Reaped  []entry `json:"reaped"`
		Kept    []entry `json:"kept"`
		Skipped []Skip  `json:"skipped"`
		Files   []File  `json:"files,omitempty"`
	}{r.DryRun, reaped, kept, append([]Skip{}, r.Skipped...), r.Files})
}
