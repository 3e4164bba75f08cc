package hermittest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const stopData = "stop:1"

func (c *channelCheck) tryDraft(ctx context.Context, text string) error {
	stop := []hermit.Button{{Label: "Stop", Data: stopData}}
	return c.Channel.(hermit.Drafter).Draft(ctx, hermit.Reply{Chat: c.Chat, Kind: hermit.Progress, Text: text, Buttons: stop})
}

// draft shows text, and waits until the person sees a draft that ends in end.
func (c *channelCheck) draft(text, end string) {
	c.Helper()
	_, ok := c.Channel.(hermit.Drafter)
	c.needs("hermit.Drafter and Draft", ok && c.Draft != nil)
	err := c.tryDraft(c.ctx, text)
	c.needs("a chat that can have drafts", !errors.Is(err, errors.ErrUnsupported))
	c.must("Draft", err)
	c.untilDraft(fmt.Sprintf("one that ends in %q", end), func(text string, shows bool) bool {
		return shows && strings.HasSuffix(text, end)
	})
}

func (c *channelCheck) wantNoDraft() {
	c.Helper()
	c.untilDraft("none", func(_ string, shows bool) bool { return !shows })
}

func (c *channelCheck) untilDraft(want string, ok func(text string, shows bool) bool) {
	c.Helper()
	// Sooner than a draft fades, which would make any channel look right.
	giveUp := time.Now().Add(draftLife * 2 / 3)
	for !ok(c.Draft()) {
		if time.Now().After(giveUp) {
			text, shows := c.Draft()
			c.Fatalf("the draft is %.200q (shows: %v), want %s", text, shows, want)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (c *channelCheck) draftGrowsAndGivesWay() {
	c.draft("one", "one")
	c.draft("one two", "one two")
	if shown := c.Shown(); len(shown) > 0 {
		c.Fatalf("drafts left %q in the chat", shown)
	}
	c.send(hermit.Reply{Text: "one two three"})
	c.wantNoDraft()
	c.must("Draft", c.tryDraft(c.ctx, ""))
	c.wantNoDraft()
	c.until("only the answer", func(shown string) bool { return shown == "one two three" })
}

func (c *channelCheck) draftIsWithdrawn() {
	c.draft("abandoned", "abandoned")
	c.must("Draft", c.tryDraft(c.ctx, ""))
	c.wantNoDraft()
	c.until("nothing", func(shown string) bool { return shown == "" })
	c.draft("anew", "anew")
}

func (c *channelCheck) longDraftShowsItsEnd() {
	text, words := longText()
	c.draft("```\n"+strings.Repeat(text+"\n", 5)+"the end", words[len(words)-1]+"\nthe end")
}

func (c *channelCheck) cancelledDraftIsGone() {
	c.draft("early", "early")
	ctx, cancel := context.WithCancel(c.ctx)
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		_ = c.tryDraft(ctx, "early and late") // it may or may not get through
	}()
	time.Sleep(time.Millisecond)
	cancel()
	c.send(hermit.Reply{Text: "early and done"})
	select {
	case <-returned:
	case <-c.ctx.Done():
		c.Fatal("Draft outlived its context")
	}
	if c.tryDraft(ctx, "too late") == nil {
		c.Error("Draft returned no error for a context that was done")
	}
	c.wantNoDraft()
	c.until("only the answer", func(shown string) bool { return shown == "early and done" })
}

func (c *channelCheck) stopComesBack() {
	c.needs("Stop", c.Stop != nil)
	c.draft("going on", "going on")
	c.Stop()
	if m := c.receive(1, 0)[0]; m.Button != stopData || m.Text != "" || m.Chat != c.Chat || m.ID == "" || m.From.ID == "" {
		c.Errorf("the tap came as %+v", m)
	}
}
