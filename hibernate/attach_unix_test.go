//go:build unix

package hibernate

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// A sitting is an interface that exits at once, and the transcripts before and after it.
type sitting struct {
	hermit.Archive
	exit     string
	listings [][]hermit.Transcript
	resumed  string
}

func (s *sitting) Launch(_ context.Context, spec hermit.Spec, _ hermit.Prompt) (hermit.Launch, error) {
	s.resumed = spec.Resume
	return hermit.Launch{Argv: []string{"/bin/sh", "-c", "exit " + s.exit}, Env: []string{}}, nil
}

func (s *sitting) Transcripts(context.Context, string) (list []hermit.Transcript, _ error) {
	list, s.listings = s.listings[0], s.listings[1:]
	return list, nil
}

func TestAfterAttachingTheAgentHasTheConversationThatWasLeft(t *testing.T) {
	at := func(id string, minute int64) hermit.Transcript {
		return hermit.Transcript{ID: id, Modified: time.Unix(minute*60, 0)}
	}
	elsewhere := at("elsewhere", 9)
	elsewhere.InUse = true
	before := []hermit.Transcript{at("own", 1), at("earlier", 2)}
	for name, c := range map[string]struct {
		after   []hermit.Transcript
		project bool
		exit    string
		want    string
	}{
		"nothing said":                   {after: before, want: "own"},
		"cleared":                        {after: []hermit.Transcript{at("own", 3), at("new", 4)}, want: "new"},
		"cleared, and gone back":         {after: []hermit.Transcript{at("own", 5), at("new", 4)}, want: "own"},
		"cleared, and crashed":           {after: []hermit.Transcript{at("new", 4)}, exit: "1", want: "new"},
		"a task ran meanwhile":           {after: []hermit.Transcript{at("own", 3), at("task", 4)}, want: "own"},
		"another terminal is in one":     {after: []hermit.Transcript{at("own", 3), elsewhere}, want: "own"},
		"the user's own, in a project":   {after: []hermit.Transcript{at("own", 3), at("new", 4)}, project: true, want: "own"},
		"an earlier one, in the project": {after: []hermit.Transcript{at("earlier", 4)}, project: true, want: "earlier"},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			a := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "a"}
			if c.project {
				a.Project = t.TempDir()
			}
			is.NoErr(os.Mkdir(a.Dir(), 0o700))
			is.NoErr(a.SetSession("own"))
			is.NoErr(a.Record(hermit.LedgerEntry{Session: "earlier"}))
			is.NoErr(a.Record(hermit.LedgerEntry{Session: "task", Aside: true}))
			s := &sitting{exit: c.exit, listings: [][]hermit.Transcript{before, c.after}}
			err := runInterface(t.Context(), s, s, hermit.Spec{Agent: &a})
			is.Equal(err != nil, c.exit != "")
			is.Equal(s.resumed, "own")
			state, err := a.State()
			is.NoErr(err)
			is.Equal(state.Session, c.want)
			is.Equal(state.Status.Activity, hermit.Idle)
		})
	}
}
