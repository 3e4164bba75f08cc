package fleet_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// A storedFile is one file or link of a recorded root. In its text, @ROOT@
// stands for where the root lay.
type storedFile struct {
	Path string `json:"path"`
	Text string `json:"text,omitempty"`
	Link string `json:"link,omitempty"`
}

// testdata/format1.json is a root as the first release left it when it was
// killed in the middle of its work. It is never to be changed: what fails here
// would fail for users.
func TestARootOfFormat1OpensWhole(t *testing.T) {
	r := newRig(t)
	data, err := os.ReadFile("testdata/format1.json")
	r.NoErr(err)
	var files []storedFile
	r.NoErr(json.Unmarshal(data, &files))
	for _, f := range files {
		path := filepath.Join(string(r.root), f.Path)
		r.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
		if f.Link != "" {
			r.NoErr(os.Symlink(f.Link, path))
		} else {
			r.NoErr(os.WriteFile(path, []byte(strings.ReplaceAll(f.Text, "@ROOT@", string(r.root))), 0o600))
		}
	}
	r.NoErr(r.root.Init())
	config := fleet.Config{Root: r.root}

	report, err := status.Reader{Config: config}.Read(r.ctx)
	r.NoErr(err)
	var lines []string
	for _, a := range report.Agents {
		lines = append(lines, strings.Join([]string{a.Name, a.Host, string(a.State), a.Session, a.Trouble}, "|"))
	}
	r.Equal(lines, []string{"asst|claude|down|asst-session|", "asst-2|claude|hibernated|clone-session|", "coder|codex|down|coder-session|"})
	r.Equal(report.Agents[0].Context, int64(5000))
	r.Equal(len(report.Problems), 1)
	r.True(strings.Contains(report.Problems[0], "asst has 1 set aside"))
	r.Equal(len(report.Tasks), 2)
	r.Equal(report.Tasks[0].Name+" "+report.Tasks[0].Failure, "nightly no bin")
	r.True(report.Tasks[1].Name == "brief" && !report.Tasks[1].Last.IsZero() && report.Tasks[1].Problem == "")

	asst, err := config.Member("asst")
	r.NoErr(err)
	ledger, err := asst.Agent.Ledger()
	r.NoErr(err)
	r.True(len(ledger) == 2 && ledger[0].Session == "asst-session" && ledger[0].Home == "/home/user/.claude" && ledger[1].Aside)
	spent, err := asst.Agent.Spending()
	r.NoErr(err)
	r.Equal(spent.Conversation, hermit.Usage{Input: 5000, Cached: 4000, Output: 70, Cost: 0.5})
	port, err := (&chrome.Browser{Agent: asst.Agent}).Port()
	r.NoErr(err)
	r.Equal(port, 19992) // not its hashed one
	clone, err := config.Member("asst-2")
	r.NoErr(err)
	soul, err := clone.Agent.ReadFile("SOUL.md")
	r.NoErr(err)
	r.True(strings.Contains(string(soul), "You keep bees."))

	bots := map[string]*hermittest.Channel{"1:fleet-token": {}, "2:coder-token": {}}
	shared, own := bots["1:fleet-token"], bots["2:coder-token"]
	resumed := make(chan string, 8) // the scripted host does not know them, and starts afresh
	r.host.OnOpen = func(spec hermit.Spec) error {
		if spec.Resume != "" {
			resumed <- spec.Resume
		}
		return nil
	}
	f := r.newFleet()
	f.Bot = func(_, token string, _ func(error)) hermit.Channel { return bots[token] }
	ctx, stop := context.WithCancel(r.ctx)
	done := make(chan error)
	go func() { done <- f.Run(ctx) }()
	defer func() { stop(); r.NoErr(<-done) }()

	unsent, err := shared.Answer(r.ctx, "unsent")
	r.NoErr(err)
	r.Equal(unsent.Text, "with a picture")
	r.Equal(unsent.Chat, hermit.Chat{Channel: "bot", ID: "1"})
	r.Equal(string(unsent.Contents[0]), "pixels")
	shared.Deliver(hermit.Message{ID: "done", From: hermit.Sender{ID: "1"}, Text: "again"})
	_, err = shared.Answer(r.ctx, shared.Say("1", "/status")) // from the owner who had paired
	r.NoErr(err)
	r.Equal(len(r.host.Calls()), 0) // it was paused
	shared.Say("1", "/resume")
	_, err = own.Answer(r.ctx, "queued")
	r.NoErr(err)
	_, err = shared.Answer(r.ctx, shared.Deliver(hermit.Message{
		Chat: hermit.Chat{ID: "-100", Topic: "7"}, Group: true, From: hermit.Sender{ID: "1"}, Text: "in its topic",
	}))
	r.NoErr(err)

	var turns []string
	for _, c := range r.host.Calls() {
		words := strings.Split(c.Prompt.Text, "\n")
		turns = append(turns, strings.Join([]string{string(c.Spec.Role), c.Spec.Model, words[len(words)-1]}, "|"))
	}
	r.Equal(turns, []string{"impl|small|cut short", "impl|small|waiting", "full-access|chosen|in its topic"})
	r.Equal(len(resumed), 2)
	r.Equal(<-resumed+" "+<-resumed, "coder-session asst-session")
	r.True(strings.Contains(r.host.Calls()[0].Prompt.Text, "interrupted"))
	r.True(!slices.ContainsFunc(shared.Deliveries(), func(d hermittest.Delivery) bool { return d.To == "done" }))
}
