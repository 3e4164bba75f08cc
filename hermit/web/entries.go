package web

import (
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

const (
	defaultEntries = 100
	maxEntries     = 1000
)

func entryOf(e journal.Entry, tree bool) entry {
	shown := entry{Entry: e}
	if tree && slices.Contains([]journal.Kind{journal.Text, journal.End, journal.Reply, journal.Question, journal.Hold}, e.Kind) && e.Tool == "" {
		shown.Tree = markdown(e.Text) // not of a permission's text, in which a command could hide part of itself
	}
	if e.Kind == journal.Reply && e.Position != "" { // the journal keeps no others
		for i, name := range baseNames(e.Files) {
			shown.Downloads = append(shown.Downloads, download{name, fmt.Sprintf("api/agents/%s/entries/%s/files/%d", e.Agent, e.Position, i)})
		}
	}
	return shown
}

// number reads a parameter that is from 1 to most.
func number(r *http.Request, name string, otherwise, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, refuse(http.StatusBadRequest, "%s is %q: give a number from 1 to %d", name, abridge(text, maxGist), most)
	}
	return n, nil
}

// checkJournal admits an agent whose settings are broken too: its journal may say why.
func (a *api) checkJournal(agent string) error {
	if _, err := a.fleet.Bridge(agent); err != nil && !a.isRemote(agent) && !a.hasFiles(agent) {
		return noAgent(agent)
	}
	return nil
}

func (a *api) listEntries(w http.ResponseWriter, r *http.Request, _ Key) error {
	query := r.URL.Query()
	q := journal.Query{Agent: r.PathValue("agent"), Session: query.Get("session"), Before: query.Get("before"), After: query.Get("after"), Grep: query.Get("grep")}
	err := a.checkJournal(q.Agent)
	if err == nil {
		q.Limit, err = number(r, "limit", defaultEntries, maxEntries)
	}
	if err != nil {
		return err
	}
	// What waits is read first: a message that moves on meanwhile is then among the entries.
	var waiting []hermit.Message
	if b, err := a.fleet.Bridge(q.Agent); err == nil {
		waiting = b.Desk().Waiting()
	}
	entries, more, err := a.readEntries(r.Context(), q)
	if errors.Is(err, journal.ErrBadPosition) {
		return refusal{http.StatusBadRequest, err}
	}
	if err != nil {
		return err
	}

	page := entryPage{Entries: make([]entry, len(entries)), More: more}
	for i, e := range entries {
		page.Entries[i] = entryOf(e, wantsTree(r))
	}
	if q.Before == "" && q.Grep == "" && (q.After == "" || !more) {
		page.Drafts = a.journal.Drafts(q.Agent)
		page.Waiting = stillWaiting(waiting, entries)
	}
	return writeJSON(w, page)
}

func stillWaiting(messages []hermit.Message, entries []journal.Entry) (waiting []waitingMessage) {
	for _, m := range messages {
		taken := slices.ContainsFunc(entries, func(e journal.Entry) bool {
			return (e.Kind == journal.Prompt || e.Kind == journal.Steer) && e.Asker.Message == m.ID && e.Asker.Chat == m.Chat
		})
		if !taken {
			waiting = append(waiting, waitingMessage{ID: m.ID, Time: m.Time, Text: abridge(m.Text, maxShown), Files: attachmentNames(m)})
		}
	}
	return waiting
}

// download serves a file so that no browser shows or runs it, whatever it holds.
func (a *api) download(w http.ResponseWriter, r *http.Request, _ Key) error {
	agent := hermit.Agent{Root: a.fleet.Root, Name: r.PathValue("agent")}
	if err := a.checkJournal(agent.Name); err != nil {
		return err
	}
	gone := refuse(http.StatusNotFound, "there is no such file: one is kept as long as its entry, on its agent's machine")
	e, err := a.journal.At(agent.Name, r.PathValue("position"))
	n, errNumber := strconv.Atoi(r.PathValue("n"))
	switch {
	case err != nil && !errors.Is(err, journal.ErrBadPosition):
		return err
	case err != nil || errNumber != nil || e.Kind != journal.Reply || n < 0 || n >= len(e.Files):
		return gone
	}
	// Only the journal's own copy will do. Any other path may by now be a link to anywhere.
	name, err := filepath.Rel(agent.Private("journal"), e.Files[n])
	if err != nil || !filepath.IsLocal(name) {
		return gone
	}
	dir, err := os.OpenRoot(agent.Private("journal"))
	if err != nil {
		return err
	}
	defer dir.Close()
	f, _, err := internal.OpenRegular(dir.OpenFile, name, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return gone
	}
	if err != nil {
		return err
	}
	defer f.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filepath.Base(name)}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	http.ServeContent(w, r, "", time.Time{}, f)
	return nil
}
