package hermittest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A ChannelRig is a channel under test, and a person at its other end.
type ChannelRig struct {
	Channel hermit.Channel
	// Chat is where the person writes.
	Chat hermit.Chat
	// Say sends a text as the person. It must not wait for Receive.
	Say func(text string)
	// Shown returns the pieces that the person now sees in Chat, in order: the
	// text of each, or for a file its name, a line break and its content.
	Shown func() []string

	// Attach sends a file as the person. It and all below are optional: a
	// check that needs a missing one is skipped.
	Attach func(name string, data []byte)
	// Tap taps the button with that label on the latest piece.
	Tap func(label string)
	// FailAfter lets that many pieces through, and makes the next fail once
	// with a fault that can pass.
	FailAfter func(pieces int)
	// Draft returns the text of the draft that the person now sees in Chat, and
	// whether there is one.
	Draft func() (text string, shows bool)
	// Stop taps the button that stops that draft.
	Stop func()
}

// TestChannel checks a channel against the contract of hermit.Channel, and of
// those of Typer, Fetcher, Editor, Drafter and Peeker that it implements. It
// calls open once for each check, in parallel, for a channel on which nothing
// has happened.
func TestChannel(t *testing.T, open func(*testing.T) ChannelRig) {
	for name, check := range map[string]func(*channelCheck){
		"ReceivesInOrder":       (*channelCheck).receivesInOrder,
		"RefusedComesAgain":     (*channelCheck).refusedComesAgain,
		"RefusedOutlastsACall":  (*channelCheck).refusedOutlastsACall,
		"LongTextArrivesWhole":  (*channelCheck).longTextArrivesWhole,
		"FilesGoBeforeText":     (*channelCheck).filesGoBeforeText,
		"SkipResumes":           (*channelCheck).skipResumes,
		"FailedSendResumes":     (*channelCheck).failedSendResumes,
		"SendsSideBySide":       (*channelCheck).sendsSideBySide,
		"ButtonComesBack":       (*channelCheck).buttonComesBack,
		"TypingEndsWithContext": (*channelCheck).typingEndsWithContext,
		"Fetches":               (*channelCheck).fetches,
		"EditsAndDeletes":       (*channelCheck).editsAndDeletes,
		"PeekTakesNothing":      (*channelCheck).peekTakesNothing,
		"DraftGrowsAndGivesWay": (*channelCheck).draftGrowsAndGivesWay,
		"DraftIsWithdrawn":      (*channelCheck).draftIsWithdrawn,
		"LongDraftShowsItsEnd":  (*channelCheck).longDraftShowsItsEnd,
		"CancelledDraftIsGone":  (*channelCheck).cancelledDraftIsGone,
		"StopComesBack":         (*channelCheck).stopComesBack,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := open(t)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			check(&channelCheck{t, ctx, rig})
		})
	}
}

type channelCheck struct {
	*testing.T
	ctx context.Context
	ChannelRig
}

func (c *channelCheck) must(what string, err error) {
	c.Helper()
	if err != nil {
		c.Fatalf("%s: %v", what, err)
	}
}

func (c *channelCheck) needs(what string, has bool) {
	c.Helper()
	if !has {
		c.Skip("needs " + what)
	}
}

// receive runs Receive until store has been called n times, and returns what it
// was offered. The first calls, as many as refusals, fail.
func (c *channelCheck) receive(n, refusals int) []hermit.Message {
	c.Helper()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	var mu sync.Mutex
	var offered []hermit.Message
	done := make(chan error, 1)
	go func() {
		done <- c.Channel.Receive(ctx, func(m hermit.Message) error {
			mu.Lock()
			defer mu.Unlock()
			if len(offered) == n {
				return errors.New("closed")
			}
			if offered = append(offered, m); len(offered) == n {
				cancel()
			}
			if len(offered) <= refusals {
				return errors.New("the disk is full")
			}
			return nil
		})
	}()
	var err error
	select {
	case err = <-done:
	case <-c.ctx.Done():
		err = errors.New("it has not returned")
	}
	mu.Lock()
	defer mu.Unlock()
	if len(offered) < n || c.ctx.Err() != nil {
		c.Fatalf("Receive must offer %d messages and return when cancelled; it offered %+v, then: %v", n, offered, err)
	}
	return offered
}

func (c *channelCheck) wantTexts(got []hermit.Message, want ...string) {
	c.Helper()
	if !slices.EqualFunc(got, want, func(m hermit.Message, text string) bool { return m.Text == text }) {
		c.Fatalf("Receive offered %+v, want the texts %q", got, want)
	}
}

func (c *channelCheck) send(r hermit.Reply) []string {
	c.Helper()
	r.Chat, r.Kind = c.Chat, hermit.Answer
	sent, err := c.Channel.Send(c.ctx, r)
	c.must("Send", err)
	return sent.Pieces
}

// wantShown waits until each of parts is shown just once, and in that order.
func (c *channelCheck) wantShown(parts ...string) {
	c.Helper()
	c.until(fmt.Sprintf("%.200q, each once and in order", strings.Join(parts, " ")), func(shown string) bool {
		at := -1
		for _, part := range parts {
			next := strings.Index(shown, part)
			if next <= at || strings.Count(shown, part) != 1 {
				return false
			}
			at = next
		}
		return true
	})
}

func (c *channelCheck) until(want string, ok func(shown string) bool) {
	c.Helper()
	for !ok(strings.Join(c.Shown(), "\n")) {
		if c.ctx.Err() != nil {
			c.Fatalf("the person sees %.200q, want %s", c.Shown(), want)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// longText returns a text that most services must split, and its words.
func longText() (string, []string) {
	words := make([]string, 1200)
	for i := range words {
		words[i] = fmt.Sprintf("w%04dé", i)
	}
	return strings.Join(words, " "), words
}

func (c *channelCheck) receivesInOrder() {
	texts := []string{"same", "same", "- item", "--version", "$(date) `id`", "/etc/hosts is wrong", "<b>&amp; *é* 😀\nsecond line", "/help me"}
	for _, text := range texts {
		c.Say(text)
	}
	got := c.receive(len(texts), 0)
	c.wantTexts(got, texts...)
	seen := map[string]bool{"": true}
	for _, m := range got {
		if seen[m.ID] {
			c.Errorf("the ID %q is empty or used twice", m.ID)
		}
		seen[m.ID] = true
		if m.Chat != c.Chat {
			c.Errorf("Chat is %+v, want %+v", m.Chat, c.Chat)
		}
	}
}

func (c *channelCheck) refusedComesAgain() {
	c.Say("first")
	c.Say("second")
	got := c.receive(3, 1)
	c.wantTexts(got, "first", "first", "second")
	if got[0].ID != got[1].ID {
		c.Errorf("the ID changed from %q to %q when the message came again", got[0].ID, got[1].ID)
	}
}

func (c *channelCheck) refusedOutlastsACall() {
	c.Say("kept")
	refused, again := c.receive(1, 1), c.receive(1, 0)
	c.wantTexts(again, "kept")
	if refused[0].ID != again[0].ID {
		c.Errorf("the ID changed from %q to %q in the next Receive", refused[0].ID, again[0].ID)
	}
}

func (c *channelCheck) longTextArrivesWhole() {
	text, words := longText()
	pieces := c.send(hermit.Reply{Text: text})
	c.wantShown(words...)
	if distinct := slices.Compact(slices.Sorted(slices.Values(pieces))); len(distinct) != len(c.Shown()) {
		c.Errorf("Sent names %q, but %d pieces are shown", pieces, len(c.Shown()))
	}
}

func (c *channelCheck) file() string {
	path := filepath.Join(c.TempDir(), "report.txt")
	c.must("write a file", os.WriteFile(path, []byte("the figures"), 0o600))
	return path
}

func (c *channelCheck) filesGoBeforeText() {
	c.send(hermit.Reply{Text: "see above", Files: []string{c.file()}})
	c.wantShown("report.txt", "the figures", "see above")
}

func (c *channelCheck) skipResumes() {
	r := hermit.Reply{Files: []string{c.file()}}
	r.Text, _ = longText()
	n := len(c.send(r))
	c.until("every piece", func(string) bool { return len(c.Shown()) == n })
	want := c.Shown()
	want = append(want, want[n-1])
	for _, r.Skip = range []int{n, n - 1} {
		if pieces := c.send(r); len(pieces) != n-r.Skip {
			c.Fatalf("with Skip %d of %d pieces, Sent names %q", r.Skip, n, pieces)
		}
	}
	c.until("the last piece again, and no other", func(string) bool { return slices.Equal(c.Shown(), want) })
}

func (c *channelCheck) failedSendResumes() {
	c.needs("FailAfter", c.FailAfter != nil)
	text, words := longText()
	r := hermit.Reply{Chat: c.Chat, Kind: hermit.Answer, Text: text, Files: []string{c.file()}}
	c.FailAfter(1)
	if sent, err := c.Channel.Send(c.ctx, r); err != nil { // or it rode the fault out
		if errors.Is(err, hermit.ErrUndeliverable) {
			c.Fatalf("a fault that can pass was reported as final: %v", err)
		}
		r.Skip = len(sent.Pieces)
		c.send(r)
	}
	c.wantShown(append([]string{"report.txt"}, words...)...)
}

func (c *channelCheck) sendsSideBySide() {
	texts := []string{"alpha", "beta", "gamma"}
	errs := make([]error, len(texts))
	var all sync.WaitGroup
	for i, text := range texts {
		all.Go(func() {
			_, errs[i] = c.Channel.Send(c.ctx, hermit.Reply{Chat: c.Chat, Kind: hermit.Answer, Text: text})
		})
	}
	all.Wait()
	c.must("Send", errors.Join(errs...))
	for _, text := range texts {
		c.wantShown(text)
	}
}

func (c *channelCheck) buttonComesBack() {
	c.needs("Tap", c.Tap != nil)
	data := strings.Repeat("d", 64)
	c.send(hermit.Reply{Text: "go on?", Buttons: []hermit.Button{{Label: "No", Data: "n"}, {Label: "Yes", Data: data}}})
	c.wantShown("go on?")
	c.Tap("Yes")
	if m := c.receive(1, 0)[0]; m.Button != data || m.Text != "" || m.Chat != c.Chat || m.ID == "" {
		c.Errorf("the tap came as %+v", m)
	}
}

func (c *channelCheck) typingEndsWithContext() {
	typer, ok := c.Channel.(hermit.Typer)
	c.needs("hermit.Typer", ok)
	ctx, cancel := context.WithTimeout(c.ctx, 100*time.Millisecond)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		typer.Typing(ctx, c.Chat)
		ended <- ctx.Err()
	}()
	select {
	case err := <-ended:
		if err == nil {
			c.Error("Typing returned before its context was done")
		}
	case <-c.ctx.Done():
		c.Error("Typing outlived its context")
	}
}

func (c *channelCheck) fetches() {
	fetcher, ok := c.Channel.(hermit.Fetcher)
	c.needs("hermit.Fetcher and Attach", ok && c.Attach != nil)
	data := []byte("\x00\xff not text")
	c.Attach("data.bin", data)
	m := c.receive(1, 0)[0]
	if len(m.Files) != 1 || m.Files[0].Name != "data.bin" {
		c.Fatalf("the file came as %+v", m)
	}
	var got bytes.Buffer
	c.must("Fetch", fetcher.Fetch(c.ctx, m.Files[0], &got))
	if !bytes.Equal(got.Bytes(), data) {
		c.Errorf("Fetch wrote %q, want %q", got.Bytes(), data)
	}
	m.Files[0].Ref = "gone"
	if err := fetcher.Fetch(c.ctx, m.Files[0], &got); !errors.Is(err, hermit.ErrUndeliverable) {
		c.Errorf("Fetch of an unknown file returned %v, want ErrUndeliverable", err)
	}
}

func (c *channelCheck) editsAndDeletes() {
	editor, ok := c.Channel.(hermit.Editor)
	c.needs("hermit.Editor", ok)
	pieces := c.send(hermit.Reply{Text: "before"})
	if len(pieces) != 1 {
		c.Fatalf("one word went as %q", pieces)
	}
	for range 2 { // an edit that changes nothing is no error
		c.must("Edit", editor.Edit(c.ctx, pieces[0], hermit.Reply{Chat: c.Chat, Kind: hermit.Notice, Text: "after"}))
	}
	c.until("only the new text", func(shown string) bool { return shown == "after" })
	c.must("Delete", editor.Delete(c.ctx, c.Chat, pieces[0]))
	c.until("nothing", func(shown string) bool { return shown == "" })
}

func (c *channelCheck) peekTakesNothing() {
	peeker, ok := c.Channel.(hermit.Peeker)
	c.needs("hermit.Peeker", ok)
	for _, want := range []bool{false, true, true} {
		pending, err := peeker.Pending(c.ctx)
		c.must("Pending", err)
		if pending != want {
			c.Fatalf("Pending is %v, want %v", pending, want)
		}
		if !want {
			c.Say("waiting")
		}
	}
	c.wantTexts(c.receive(1, 0), "waiting")
}
