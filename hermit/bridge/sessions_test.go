package bridge

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A callArchive has a transcript for each session that the rig's host has served.
type callArchive struct {
	r           *rig
	gone, inUse string
}

func (*callArchive) Transcripts(context.Context, string) ([]hermit.Transcript, error) {
	return nil, nil
}

func (*callArchive) Location() (string, error) { return "/here", nil }

func (a *callArchive) Inspect(_ context.Context, _, id string) (hermit.Transcript, error) {
	t := hermit.Transcript{ID: id, InUse: id == a.inUse}
	for i, c := range a.r.host.Calls() {
		if c.Session != id {
			continue
		}
		if t.FirstPrompt == "" {
			t.FirstPrompt = c.Prompt.Text
		}
		t.LastPrompt = c.Prompt.Text
		t.Modified = time.Date(2026, time.March, 2, 9, i, 0, 0, time.Local)
	}
	if t.FirstPrompt == "" || id == a.gone {
		return t, hermit.ErrSessionLost
	}
	return t, nil
}

func (r *rig) archiving() *callArchive {
	archive := &callArchive{r: r}
	r.Archive = archive
	r.SessionAge = func() time.Duration { return 72 * time.Hour }
	r.start()
	return archive
}

type archivingHost struct {
	hermit.Host
	hermit.Archive
}

type hostWrapper struct{ hermit.Host }

func (h hostWrapper) Unwrap() hermit.Host { return h.Host }

func TestAWrappedHostKeepsItsArchive(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Host = hostWrapper{hostWrapper{archivingHost{r.host, &callArchive{r: r}}}}
		r.start()
		r.talk("plant beans")
		r.has(r.talk("/sessions").Text, "plant beans")
	})
}

func TestATapUndoesAReset(t *testing.T) {
	bubble(t, func(r *rig) {
		r.archiving()
		r.has(r.talk("/sessions").Text, "no earlier one")
		r.answer(r.deliver(hermit.Message{Text: "plant *beans*", Quote: "which?"}))
		beans := r.state().Session
		r.answer(r.deliver(hermit.Message{Text: "nightly", Task: &hermit.Task{Name: "n", Aside: true}}))
		r.is.NoErr(r.Agent.Record(hermit.LedgerEntry{Session: "other", Host: "other", Home: "/there"}))
		r.has(r.talk("/reset").Text, "/sessions")
		cut := r.send(hang)
		pass(time.Second)

		list := r.talk("/sessions")
		r.has(list.Text, "Current: ", `1. Mon 2 Mar 09:00 · plant \*beans\*`, "3 days", "1 conversation on another host")
		r.is.Equal(len(list.Buttons), 1)
		r.is.Equal(r.talk("/sessions 2").Kind, hermit.Failure)
		r.is.Equal(r.talk("/sessions other").Kind, hermit.Failure)
		r.has(r.talk("/status").Text, "running")

		grants := internal.Grants{Path: r.Agent.Private(internal.GrantsFile)}
		r.is.NoErr(grants.Add(beans, "Bash", "make"))
		r.has(r.tap(list, 0).Text, "Stopped.", "beans")
		r.is.Equal(r.answer(cut).Text, "")
		r.is.True(!(&internal.Grants{Path: grants.Path}).Has(beans, "Bash", "make"))
		r.has(r.tap(list, 0).Text, "already")
		r.talk("go on")
		r.is.Equal(r.host.Calls()[3].Session, beans)
	})
}

func TestGoingBackChangesNothingIfItCannotBeDone(t *testing.T) {
	bubble(t, func(r *rig) {
		archive := r.archiving()
		r.talk("old")
		old := r.state().Session
		r.talk("/reset")
		r.talk("new")
		current, list := r.state().Session, r.talk("/sessions")
		for _, archive.inUse = range []string{old, current} {
			r.has(r.tap(list, 0).Text, "open in another program")
		}
		archive.gone = old
		r.has(r.tap(list, 0).Text, "no such conversation")
		r.is.Equal(r.state().Session, current)
	})
}

func TestALongHistory(t *testing.T) {
	bubble(t, func(r *rig) {
		r.is.NoErr(os.WriteFile(r.Agent.Dir()+"/"+firstRunFile, []byte("Greet the user."), 0o600))
		r.archiving()
		pass(time.Minute)
		for i := range 12 {
			r.talk(fmt.Sprint("topic ", i, " ", strings.Repeat("長", 200)))
			r.talk("/reset")
		}
		list := r.talk("/sessions")
		r.has(list.Text, "topic 11 ", "2 more")
		r.is.Equal(len(list.Buttons), 10)
		r.has(r.talk("/sessions all").Text, "topic 0 ") // not the words of the welcome
		r.has(r.talk("/sessions 12").Text, "topic 0 ")
		r.is.Equal(r.state().Session, r.host.Calls()[0].Session)
	})
}
