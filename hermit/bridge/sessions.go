package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

func (b *Bridge) archive() hermit.Archive {
	if b.Archive != nil {
		return b.Archive
	}
	archive, _ := hermit.HostAs[hermit.Archive](b.Host)
	if movable, ok := archive.(hermit.Relocator); ok && len(b.Env) > 0 {
		return movable.Relocate(b.Env)
	}
	return archive
}

// A history is an agent's conversations, as /sessions shows them.
type history struct {
	current   *hermit.Conversation
	earlier   []hermit.Conversation
	elsewhere int
}

func readHistory(o *order) (h history, err error) {
	all, err := o.b.agent().Conversations(o.ctx, o.b.archive())
	commands := offers(o.b)
	for _, c := range all {
		c.FirstWords = asTyped(commands, c.FirstWords)
		switch {
		case c.Elsewhere != "":
			h.elsewhere++
		case c.Current:
			h.current = &c
		default:
			h.earlier = append(h.earlier, c)
		}
	}
	return h, err
}

// cmdSessions is also its own buttons, whose argument is a session's id.
func cmdSessions(o *order) (string, error) {
	switch {
	case o.b.Role == hermit.Reviewer:
		return "A reviewer starts a new conversation for every message, and goes back to none.", nil
	case o.b.archive() == nil || o.b.AsideOnly:
		return "This agent's conversations cannot be listed.", nil
	}
	h, err := readHistory(o)
	if err != nil && len(h.earlier) == 0 {
		return "", err
	}
	o.b.warn("read a conversation", err)
	n, errNumber := strconv.Atoi(o.args)
	switch i := slices.IndexFunc(h.earlier, func(c hermit.Conversation) bool { return c.ID == o.args }); {
	case o.args == "":
		return h.show(o, listed), nil
	case strings.EqualFold(o.args, "all"):
		return h.show(o, len(h.earlier)), nil
	case i >= 0:
		return goBack(o, h.earlier[i], h.current)
	case h.current != nil && h.current.ID == o.args:
		return "That is the current conversation already.", nil
	case errNumber == nil && 1 <= n && n <= len(h.earlier):
		return goBack(o, h.earlier[n-1], h.current)
	}
	return "", errors.New("the agent has no such conversation now: /sessions lists those that it has")
}

func title(c hermit.Conversation) string {
	return c.Used.Local().Format("Mon 2 Jan 15:04") + " · " + cmp.Or(c.FirstWords, "(no message yet)")
}

// show lists the latest n of the earlier conversations.
func (h history) show(o *order, n int) string {
	now := "The next message starts a new conversation."
	if h.current != nil {
		now = "Current: " + plain(title(*h.current))
	}
	var notes []string
	if more := len(h.earlier) - n; more > 0 {
		notes = append(notes, fmt.Sprintf("/sessions all shows %d more.", more))
	}
	if h.elsewhere > 0 {
		notes = append(notes, "Not listed: "+counted(h.elsewhere, "conversation")+" on another host or login, which the agent must be on to go back.")
	}
	notes = append(notes, keptFor(o.b))
	if len(h.earlier) == 0 {
		return join(now, sentences("There is no earlier one.", sentences(notes...)))
	}

	// A terminal numbers the buttons itself, and a script can tap none.
	inTerminal := o.m.Chat.Channel == localChannel && !o.m.Unattended
	var lines []string
	for i, c := range h.earlier[:min(n, len(h.earlier))] {
		label := title(c)
		if !inTerminal {
			lines = append(lines, fmt.Sprintf("%d. %s", i+1, plain(label)))
			label = fmt.Sprintf("%d. %s", i+1, clip(cmp.Or(c.FirstWords, label), 40))
		}
		if data := "/sessions " + c.ID; inTerminal || !o.m.Unattended && i < listed && len(data) <= maxButtonData {
			o.buttons = append(o.buttons, hermit.Button{Label: label, Data: data})
		}
	}
	switch {
	case inTerminal:
		return join(now, sentences(notes...), "Type a number to go back to an earlier one:")
	case o.m.Unattended:
		return join(now, "Earlier:", strings.Join(lines, "\n"), sentences("/sessions NUMBER goes back to one.", sentences(notes...)))
	}
	return join(now, "Earlier:", strings.Join(lines, "\n"), sentences("Tap one to go back to it.", sentences(notes...)))
}

// keptFor says how long an earlier conversation lasts, if that is known.
func keptFor(b *Bridge) string {
	if b.SessionAge == nil {
		return ""
	}
	const day = 24 * time.Hour
	switch age := b.SessionAge(); {
	case age <= 0:
		return ""
	case age < time.Minute:
		return "Earlier conversations go to the recycle bin every night."
	case age%day == 0:
		return "An earlier conversation goes to the recycle bin " + counted(int(age/day), "day") + " after its last use."
	default:
		return "An earlier conversation goes to the recycle bin " + span(age) + " after its last use."
	}
}

// goBack makes to the agent's conversation, in place of from, which may be nil.
func goBack(o *order, to hermit.Conversation, from *hermit.Conversation) (string, error) {
	b := o.b
	if err := checkFree(o, to.ID, "that conversation"); err != nil {
		return "", err
	}
	text := fmt.Sprintf("The next message continues the earlier conversation (%s).", plain(title(to)))
	if o.turn != nil || o.own != nil {
		text = "Stopped. " + text
	}
	o.cutTurn("sessions")
	return closeSession(o, text, func() error {
		if from != nil { // whoever has it would make it the agent's again
			if err := checkFree(o, from.ID, "the current conversation"); err != nil {
				return err
			}
		}
		// What was allowed for a conversation ended when it was left.
		if err := internal.IgnoreMissing(os.Remove(b.Agent.Private(internal.GrantsFile))); err != nil {
			return err
		}
		retryNow(b)
		return b.agent().SetSession(to.ID)
	})
}

func checkFree(o *order, id, what string) error {
	t, err := o.b.archive().Inspect(o.ctx, o.b.Agent.WorkDir(), id)
	if err == nil && t.InUse {
		return errors.New(what + " is open in another program: close it there first")
	}
	return err
}
