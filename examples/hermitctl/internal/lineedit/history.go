package lineedit

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
	"github.com/hermitkit/hermitkit/hermit"
)

const (
	keptEntries  = 500
	maxKeptEntry = 16 << 10
)

// A History is the messages that were entered, in a file with a JSON string on
// each line. A chat works without that file, so its errors are not reported.
type History struct {
	path    string
	entries []string
}

// OpenHistory reads what there is at path.
func OpenHistory(path string) *History {
	h := &History{path: path}
	data, _ := os.ReadFile(path)
	lines := strings.SplitAfter(string(data), "\n")
	if len(lines) > 2*keptEntries {
		lines = lines[len(lines)-1-keptEntries:]
		_ = hermit.WriteFile(path, []byte(strings.Join(lines, "")))
	}
	for _, line := range lines {
		var entry string
		if json.Unmarshal([]byte(line), &entry) == nil {
			h.entries = append(h.entries, termtext.Inert(entry))
		}
	}
	return h
}

// Add skips blanks and repeats. An entry that is long, or that begins with a
// space as a shell's secret does, stays out of the file.
func (h *History) Add(entry string) {
	if strings.TrimSpace(entry) == "" || h.Len() > 0 && h.At(0) == entry {
		return
	}
	h.entries = append(h.entries, entry)
	if len(entry) > maxKeptEntry || entry[0] == ' ' {
		return
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	_ = json.NewEncoder(file).Encode(entry)
}

// Len is the number of entries.
func (h *History) Len() int { return len(h.entries) }

// At returns an entry, the newest for 0.
func (h *History) At(i int) string { return h.entries[len(h.entries)-1-i] }
