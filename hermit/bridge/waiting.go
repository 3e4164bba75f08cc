package bridge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// listed is the most waiting messages that /queue names.
const listed = 10

// waitingFor returns the waiting messages that the sender of m may see and
// withdraw, and the number of others. A group sees only its own, and no person
// sees what another wrote elsewhere.
func waitingFor(b *Bridge, m hermit.Message) (mine []*listing, others int) {
	all := b.queue.listings()
	mine = slices.DeleteFunc(slices.Clone(all), func(rec *listing) bool {
		other := rec.Message
		private := m.Chat.Channel == localChannel || samePerson(m, other) || !byPerson(other)
		return other.Chat != m.Chat && (m.Group || !private)
	})
	return mine, len(all) - len(mine)
}

// samePerson compares the senders. An ID holds across a fleet's bots, but on one
// of its other services it is someone else's.
func samePerson(a, b hermit.Message) bool {
	apart := strings.HasPrefix(a.Chat.Channel, internal.ServicePrefix) || strings.HasPrefix(b.Chat.Channel, internal.ServicePrefix)
	return a.From.ID == b.From.ID && (!apart || a.Chat.Channel == b.Chat.Channel)
}

// describe says in a line what a waiting message is.
func describe(rec *record) string {
	switch m := rec.Message; {
	case m.Task != nil:
		return "the scheduled task " + code(m.Task.Name)
	case rec.Kind == welcome:
		return "the welcome"
	case rec.Kind == sequel:
		return "the rest of a turn that the agent began by itself"
	}
	text := rec.Message.Text
	if rec.Deferred {
		_, text = parseCommand(text)
	}
	return cmp.Or(plain(clip(internal.OneLine(prefix(text, 1000)), 80)), "a file")
}

func cmdQueue(o *order) (string, error) {
	mine, others := waitingFor(o.b, o.m)
	var lines []string
	for i, rec := range mine[:min(len(mine), listed)] {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, describe(rec.record)))
		if o.m.Chat.Channel != localChannel { // where a typed number would tap it
			o.buttons = append(o.buttons, hermit.Button{Label: fmt.Sprint("Withdraw ", i+1), Data: withdrawButton + rec.key})
		}
	}
	var rest []string
	if more := len(mine) - listed; more > 0 {
		rest = append(rest, fmt.Sprintf("And %d more.", more))
	}
	if others > 0 {
		rest = append(rest, "From other chats: "+counted(others, "message")+".")
	}
	if len(mine) == 0 {
		return sentences(append([]string{"Nothing of yours is waiting."}, rest...)...), nil
	}
	return join("Waiting:", strings.Join(lines, "\n"), sentences(append(rest, "/withdraw NUMBER takes one back.")...)), nil
}

// cmdWithdraw is also the buttons of /queue, whose argument is a record's key.
func cmdWithdraw(o *order) (string, error) {
	mine, _ := waitingFor(o.b, o.m)
	n, err := strconv.Atoi(o.args)
	switch {
	case o.m.Button != "":
		mine = slices.DeleteFunc(mine, func(rec *listing) bool { return rec.key != o.args })
	case len(mine) == 0:
		return "Nothing of yours is waiting.", nil
	case o.args == "":
		mine = mine[len(mine)-1:]
	case err == nil && 1 <= n && n <= len(mine):
		mine = mine[n-1 : n]
	case !strings.EqualFold(o.args, "all"):
		return "", fmt.Errorf("give a number from 1 to %d, as /queue shows, or all", len(mine))
	}

	keys := map[string]bool{}
	for _, rec := range mine {
		for _, key := range rec.keys {
			keys[key] = true
		}
	}
	taken := o.b.queue.take(func(rec *record) bool { return keys[rec.key] })
	if len(taken) == 0 {
		return "That message is no longer waiting.", nil
	}
	text := "Withdrawn: " + describe(taken[0])
	if len(mine) > 1 {
		text = "Withdrawn: " + counted(len(mine), "message") + "."
	}
	for _, rec := range taken {
		last := rec.reply(hermit.Failure, "This message was withdrawn before it ran.")
		if rec.Message.Chat == o.m.Chat || rec.Kind == welcome || rec.Kind == sequel {
			last = rec.reply(hermit.Answer, "") // the command's own answer says it
		}
		o.b.outbox.answer(rec, last)
	}
	return text, nil
}
