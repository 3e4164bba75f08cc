package bridge

import (
	"cmp"
	"context"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// described is the most commands of the CLI that /help gives a line each.
const described = 30

// Menu lists the commands, for a hermit.Menu: the bridge's, and then the CLI's
// as they were last listed, up to 100 in all. It starts no process.
func (b *Bridge) Menu() []hermit.MenuItem {
	var items []hermit.MenuItem
	for _, c := range commandTable(b) {
		items = append(items, hermit.MenuItem{Name: c.name, Help: c.help})
	}
	for _, o := range runnable(b) {
		if len(items) < maxMenu {
			items = append(items, hermit.MenuItem{Name: o.chatName, Help: cmp.Or(o.Help, o.Name)})
		}
	}
	return items
}

func (b *Bridge) announceMenu() {
	select {
	case b.menuChanged <- struct{}{}:
	default:
	}
	if b.OnMenu != nil {
		b.OnMenu()
	}
}

// serveMenu keeps the menu of a lone bridge's channel up to date.
func (b *Bridge) serveMenu(ctx context.Context, menu hermit.Menu) {
	for {
		b.warn("register the commands", menu.SetCommands(ctx, b.Menu()))
		select {
		case <-b.menuChanged:
		case <-ctx.Done():
			return
		}
	}
}

// cmdHelp answers from the catalog. What the CLI then turns out to have follows.
func cmdHelp(o *order) (string, error) {
	b, told := o.b, helpOnOffers(o.b)
	o.then = func() {
		b.catalog.inBackground(func(ctx context.Context) error {
			err := b.catalog.refresh(ctx)
			if now := helpOnOffers(b); now != told && now != "" && byPerson(o.m) {
				b.outbox.remark(hermit.Reply{Chat: o.m.Chat, Kind: hermit.Notice, Text: now, Quiet: true})
			}
			return err
		})
	}
	return help(b), nil
}

func help(b *Bridge) string {
	var lines []string
	for _, c := range commandTable(b) {
		lines = append(lines, "- /"+c.name+": "+c.help)
	}
	rest := "Anything else goes to the agent."
	if b.Steer && b.Role != hermit.Reviewer {
		rest = "Anything else goes to the agent, also while it works on your message. If its CLI cannot take that, it waits for the next turn."
	}
	return join(strings.Join(lines, "\n"), helpOnOffers(b), rest)
}

func helpOnOffers(b *Bridge) string {
	var lines, more, builtin []string
	for _, o := range runnable(b) {
		switch name := "/" + o.chatName; {
		case o.Builtin:
			builtin = append(builtin, name)
		case len(lines) == described:
			more = append(more, name)
		case o.Help == "":
			lines = append(lines, "- "+name)
		default:
			lines = append(lines, "- "+name+": "+plain(clip(o.Help, 100)))
		}
	}
	section := func(title, between string, items []string) string {
		if len(items) == 0 {
			return ""
		}
		return title + strings.Join(items, between)
	}
	return join(
		section("The agent's own commands and skills:\n\n", "\n", lines),
		section("Also: ", ", ", more),
		section("From its CLI: ", ", ", builtin),
	)
}
