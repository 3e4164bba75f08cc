package claude

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
)

// A bookmark is how far a transcript has been counted.
type bookmark struct {
	Offset int64 `json:"offset"`
	// Message is the last one counted. Each of its blocks is a row that repeats its usage.
	Message string `json:"message"`
}

// Tally adds to the agent's spending today's tokens that Claude Code's own
// interface has written to a transcript, and to its sub-agents', since the last
// call. Headless turns are left out: whoever ran them has their Result. No cost
// is added, since the interface writes one only as it exits, for all its days.
func Tally(a hermit.Agent, transcript string) error {
	path := a.Private(hostName, "tally.json")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	var marks map[string]bookmark
	old, _ := os.ReadFile(path)
	if json.Unmarshal(old, &marks) != nil || marks == nil {
		marks = map[string]bookmark{}
	}

	files := []string{transcript}
	all := eachFile(filepath.Join(sidecar(transcript), "subagents"), func(file string) error {
		if filepath.Ext(file) == transcriptExt {
			files = append(files, file)
		}
		return nil
	})
	var used hermit.Usage
	moved := false
	for _, file := range files {
		mark := marks[file]
		all = errors.Join(all, mark.advance(file, &used))
		if mark != marks[file] {
			marks[file], moved = mark, true
		}
	}
	if !moved {
		return all
	}
	maps.DeleteFunc(marks, func(file string, _ bookmark) bool { return !isRegular(file) })
	data, _ := json.Marshal(marks) // strings and numbers cannot fail
	if err := hermit.WriteFile(path, data); err != nil {
		return err
	}
	return errors.Join(all, a.Spend(hermit.Result{Usage: used}))
}

// advance adds the whole rows after the bookmark, within reach of the end, to used.
func (b *bookmark) advance(file string, used *hermit.Usage) error {
	info, err := os.Stat(file)
	if err != nil || info.Size() == b.Offset {
		return nil // a session with no prompt yet has no transcript
	}
	if info.Size() < b.Offset {
		b.Offset = 0 // it was deleted, and has begun again
	}
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	from := max(b.Offset, info.Size()-reach)
	data := make([]byte, info.Size()-from)
	if _, err := f.ReadAt(data, from); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	b.Offset = from + int64(len(data))

	today := time.Now().Format(time.DateOnly)
	for line := range bytes.Lines(data) {
		var r struct {
			Type, Entrypoint string
			Timestamp        time.Time
			Message          struct {
				ID    string
				Usage tokens
			}
		}
		if !bytes.Contains(line, []byte(`"usage"`)) || json.Unmarshal(line, &r) != nil || r.Type != "assistant" || r.Message.ID == b.Message {
			continue
		}
		if b.Message = r.Message.ID; r.Entrypoint == "cli" && r.Timestamp.Local().Format(time.DateOnly) == today {
			*used = used.Add(r.Message.Usage.usage())
		}
	}
	return nil
}
