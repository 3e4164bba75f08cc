package reaper_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/reaper"
)

// A Reaper needs no fleet: only transcripts, such as a hermit.Archive lists,
// and a way to ask what is protected.
func ExampleReaper() {
	dir, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	lastWeek := time.Now().AddDate(0, 0, -7)
	var sessions []reaper.Session
	for _, id := range []string{"current", "abandoned"} {
		path := filepath.Join(dir, id+".jsonl")
		if os.WriteFile(path, []byte("{}\n"), 0o600) != nil || os.Chtimes(path, lastWeek, lastWeek) != nil {
			log.Fatal("cannot write ", path)
		}
		sessions = append(sessions, reaper.Session{Transcript: hermit.Transcript{ID: id, Paths: []string{path}, Modified: lastWeek}})
	}

	r := reaper.Reaper{
		Bin: reaper.Bin{Dir: filepath.Join(dir, "Trash")}, // leave this out for the user's own
		Protected: func(_ context.Context, s reaper.Session) (string, error) {
			if s.ID == "current" {
				return "still wanted", nil
			}
			return "", nil
		},
	}
	plan, err := r.Plan(context.Background(), sessions)
	if err != nil {
		log.Fatal(err)
	}
	done, err := r.Apply(context.Background(), plan)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("moved %s, %d bytes\n", done.Reap[0].ID, done.Reap[0].Bytes)
	fmt.Printf("kept %s: %s\n", done.Keep[0].ID, done.Keep[0].Reason)
	// Output:
	// moved abandoned, 3 bytes
	// kept current: still wanted
}
