package claude

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
)

// Messages implements [hermit.History]. It includes what a compaction has since
// summarised, and leaves out sub-agents and what the CLI says in the user's name.
func (h *Host) Messages(ctx context.Context, dir, id string) iter.Seq2[hermit.DialogueEntry, error] {
	return func(yield func(hermit.DialogueEntry, error) bool) {
		err := h.eachEntry(ctx, dir, id, func(e hermit.DialogueEntry) bool { return yield(e, nil) })
		if err != nil {
			yield(hermit.DialogueEntry{}, err)
		}
	}
}

func (h *Host) eachEntry(ctx context.Context, dir, id string, visit func(hermit.DialogueEntry) bool) error {
	s, err := h.store()
	if err != nil {
		return err
	}
	path := s.find(dir, id)
	if path == "" {
		return lost(id)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// Not hermit.Lines, which would skip a prompt that has large pictures.
	rows := bufio.NewReader(f)
	for ctx.Err() == nil {
		line, err := rows.ReadBytes('\n')
		for _, e := range entriesIn(line) { // a torn row has none
			if !visit(e) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
