package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	receiptsDir = "receipts"
	// receiptLife is how long an answer can be fetched, and a key counts once.
	receiptLife = 7 * 24 * time.Hour
	pruneEvery  = time.Hour
	idLength    = 24
)

// The states of a receipt.
const (
	accepted = "accepted"
	answered = "answered"
	failed   = "failed"
)

// receipts are the replies to scripts' messages. A script may be gone when its
// answer comes, and a bridge forgets a reply once it is sent, so each is written
// down here first. A receipt is a file beside its agent's queue: a line for the
// message, and one for each reply.
type receipts struct {
	root hermit.Root

	mu sync.Mutex
	// pruned says when each agent's folder was last cleared of old ones.
	pruned map[string]time.Time
}

// A receiptHead is the first line of a receipt.
type receiptHead struct {
	// Digest is of the request, to know a key that is used for another.
	Digest string `json:"digest"`
	// Sender names the key that sent the message.
	Sender string `json:"sender"`
	// Label, unless empty, sends the replies on to the home chat, under it.
	Label string `json:"label,omitempty"`
}

type receiptLine struct {
	Kind hermit.ReplyKind `json:"kind"`
	Text string           `json:"text,omitempty"`
}

func isID(id string) bool { return len(id) == idLength && strings.Trim(id, "0123456789abcdef") == "" }

func (rs *receipts) path(agent, id string) string {
	return hermit.Agent{Root: rs.root, Name: agent}.Private(receiptsDir, id+".jsonl")
}

// begin starts a receipt, or checks the one that is there.
func (rs *receipts) begin(agent, id string, head receiptHead) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.prune(agent)
	old, err := rs.head(agent, id)
	switch {
	case err == nil && old.Digest != head.Digest:
		return refuse(http.StatusUnprocessableEntity, "that key was used for a different message: give each message its own")
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	line, _ := json.Marshal(head) // it has only strings
	return internal.WriteFile(rs.path(agent, id), append(line, '\n'), internal.Cached)
}

// head takes a receipt that a power cut has left empty for none.
func (rs *receipts) head(agent, id string) (head receiptHead, err error) {
	if !isID(id) {
		return head, fs.ErrNotExist
	}
	f, err := os.Open(rs.path(agent, id))
	if err != nil {
		return head, err
	}
	defer f.Close()
	if json.NewDecoder(f).Decode(&head) != nil {
		return head, fs.ErrNotExist
	}
	return head, nil
}

// add appends a reply. The break before it ends a line that a full disk cut short.
func (rs *receipts) add(r hermit.Reply) error {
	line, _ := json.Marshal(receiptLine{r.Kind, r.Text})
	f, err := os.OpenFile(rs.path(r.Chat.ID, r.To), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(append([]byte{'\n'}, line...))
	if err == nil && isLastWord(r.Kind) {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func (rs *receipts) read(agent, id string) (receipt, error) {
	data, err := []byte(nil), fs.ErrNotExist
	if isID(id) {
		data, err = os.ReadFile(rs.path(agent, id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = refuse(http.StatusNotFound, "%s has no such message: an answer is kept for 7 days", agent)
	}
	r := parseReceipt(data)
	r.ID, r.Agent = id, agent
	return r, err
}

// parseReceipt goes by the last of several last words, as after a retry.
func parseReceipt(data []byte) receipt {
	r := receipt{State: accepted}
	for text := range bytes.Lines(data) {
		var line receiptLine
		if json.Unmarshal(text, &line) != nil {
			continue
		}
		switch line.Kind {
		case hermit.Answer:
			r.State, r.Text = answered, line.Text
		case hermit.Failure:
			r.State, r.Text = failed, line.Text
		case hermit.Notice:
			r.Notices = append(r.Notices, line.Text)
		}
	}
	return r
}

func (rs *receipts) prune(agent string) {
	if time.Since(rs.pruned[agent]) < pruneEvery {
		return
	}
	if rs.pruned == nil {
		rs.pruned = map[string]time.Time{}
	}
	rs.pruned[agent] = time.Now()
	dir := filepath.Dir(rs.path(agent, ""))
	files, _ := os.ReadDir(dir) // there may be none yet
	for _, f := range files {
		if info, err := f.Info(); err == nil && time.Since(info.ModTime()) > receiptLife {
			_ = os.Remove(filepath.Join(dir, f.Name())) // the next look tries again
		}
	}
}
