package bridge

import (
	"os"

	"github.com/hermitkit/hermitkit/hermit"
)

// Unanswered returns the stored messages whose senders have not had their last
// reply yet, oldest first. It reads the disk, and so works outside Run too.
func (b *Bridge) Unanswered() []hermit.Message {
	var waiting []hermit.Message
	entries, _ := os.ReadDir(b.Agent.Private(queueDir)) // with no queue, no one waits
	for _, e := range entries {
		rec, err := readRecord(b.Agent.Private(queueDir, e.Name()))
		if err == nil && rec.Kind != posted && rec.Kind != welcome && rec.Kind != sequel && rec.Message.Task == nil {
			waiting = append(waiting, rec.Message)
		}
	}
	return waiting
}
