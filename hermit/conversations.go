package hermit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// openingRunes is the most that [Conversation.FirstWords] holds.
const openingRunes = 80

// A Conversation is a session that an agent has or had with people.
type Conversation struct {
	ID string `json:"id"`
	// Used is its last change, or for one that is Elsewhere its start.
	Used time.Time `json:"used"`
	// FirstWords is the start of its first message, on one line. After a
	// welcome, which no person asked for, it is that of the last.
	FirstWords string `json:"first_words"`
	// Current marks the one that the next message continues.
	Current bool `json:"current"`
	// Elsewhere, unless empty, is the folder of another CLI or login that stored
	// it. The agent cannot continue it now.
	Elsewhere string `json:"elsewhere,omitempty"`
}

// Conversations lists those that archive still has, and those that the ledger
// puts elsewhere, latest first. Side sessions are left out. On error the list
// has the rest.
func (a Agent) Conversations(ctx context.Context, archive Archive) ([]Conversation, error) {
	state, _ := a.State() // the best reading is what the next turn goes by
	entries, errLedger := a.Ledger()
	unrecorded, errList := archive.Transcripts(ctx, a.Dir())
	errs := []error{errLedger, errList}

	known := map[string]LedgerEntry{state.Session: {}}
	for _, t := range unrecorded {
		known[t.ID] = LedgerEntry{}
	}
	for _, e := range entries {
		known[e.Session] = e
	}
	delete(known, "")
	var home string
	if locator, ok := archive.(Locator); ok {
		home, _ = locator.Location() // Inspect reports the same error
	}

	var all []Conversation
	for id, e := range known {
		current := id == state.Session
		if e.Aside && !current {
			continue
		}
		t, err := archive.Inspect(ctx, a.WorkDir(), id)
		switch {
		case err == nil:
			words := cmp.Or(opening(t.FirstPrompt), opening(t.LastPrompt))
			all = append(all, Conversation{ID: id, Used: t.Modified, FirstWords: words, Current: current})
		case !errors.Is(err, ErrSessionLost):
			errs = append(errs, err)
		case home != "" && e.Home != "" && e.Home != home:
			all = append(all, Conversation{ID: id, Used: e.Started, Elsewhere: e.Home})
		}
	}
	slices.SortFunc(all, func(x, y Conversation) int { return cmp.Or(y.Used.Compare(x.Used), cmp.Compare(x.ID, y.ID)) })
	return all, cmp.Or(errs...)
}

// opening returns the first words of a prompt. The notes in brackets and the
// quotes that go before a sender's words count only if there is nothing else.
func opening(prompt string) string {
	if strings.Contains(prompt, internal.WelcomeNote) {
		return ""
	}
	words, skipped := prompt, 0
	for line := range strings.Lines(prompt) {
		bare := strings.TrimSpace(line)
		isNote := strings.HasPrefix(bare, "[") && strings.HasSuffix(bare, "]")
		if bare != "" && !isNote && bare[0] != '>' {
			words = prompt[skipped:]
			break
		}
		skipped += len(line)
	}
	runes := []rune(internal.OneLine(words[:min(len(words), 4<<10)]))
	if len(runes) > openingRunes {
		return string(runes[:openingRunes-1]) + "…"
	}
	return string(runes)
}
