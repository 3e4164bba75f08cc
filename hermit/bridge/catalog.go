package bridge

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	catalogFile = "commands.json"
	// catalogPatience is how long a CLI has to say which commands there are.
	catalogPatience = 30 * time.Second
	// catalogAge is how long turns leave the catalog as it is.
	catalogAge = time.Hour
	// A Telegram menu has these limits.
	maxMenu        = 100
	maxCommandName = 32
)

// A catalog is the CLI's own commands as they were last listed. It is a file, so
// that neither /help nor the menu has to start the CLI.
type catalog struct {
	b *Bridge

	// writing is held while the file is compared and replaced.
	writing sync.Mutex

	mu    sync.Mutex
	asked time.Time
	// background says that the work of inBackground is under way.
	background bool
}

// An offer is a command of the CLI, with the name that chats know it by.
type offer struct {
	hermit.Command
	chatName string
}

func storedCommands(a hermit.Agent) []hermit.Command {
	if a.Name == "" {
		return nil
	}
	all, _ := internal.ReadJSON[[]hermit.Command](a.Private(catalogFile)) // the next listing mends it
	return all
}

// offers returns the stored commands, the user's own first, less those that have
// the name of one of ours.
func offers(b *Bridge) (all []offer) {
	if b.AsideOnly {
		return nil
	}
	stored := storedCommands(b.Agent)
	if len(stored) == 0 {
		return nil
	}
	ours := reservedNames(b)
	taken, seen := map[string]bool{}, map[string]bool{}
	for _, builtin := range []bool{false, true} {
		for _, c := range stored {
			if c.Builtin != builtin || seen[c.Name] || ours[strings.ToLower(c.Name)] {
				continue
			}
			seen[c.Name] = true
			taken[c.Name] = true // no other may be given this spelling
			all = append(all, offer{Command: c})
		}
	}
	for i, o := range all {
		base := menuName(o.Name)
		name := base
		for n := 2; name != o.Name && (taken[name] || ours[name]); n++ {
			suffix := "_" + strconv.Itoa(n)
			name = prefix(base, maxCommandName-len(suffix)) + suffix
		}
		taken[name] = true
		all[i].chatName = name
	}
	return all
}

// menuName spells a name as a menu takes it, and as a tap in a message sends it whole.
func menuName(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') })
	return cmp.Or(strings.TrimSuffix(prefix(strings.Join(words, "_"), maxCommandName), "_"), "command")
}

// runnable is offers, less those that the host refuses.
func runnable(b *Bridge) []offer {
	return slices.DeleteFunc(offers(b), func(o offer) bool { return o.Refusal != "" })
}

// findOffer returns the stored command that a person means by word.
func findOffer(b *Bridge, word string) (_ offer, found bool) {
	all := offers(b)
	is := func(name string) bool { return strings.EqualFold(name, word) }
	for _, matches := range []func(offer) bool{
		func(o offer) bool { return is(o.chatName) },
		func(o offer) bool { return is(o.Name) },
		func(o offer) bool { return slices.ContainsFunc(o.Aliases, is) },
	} {
		if i := slices.IndexFunc(all, matches); i >= 0 {
			return all[i], true
		}
	}
	return offer{}, false
}

// find is findOffer, and asks the CLI about a word that is not stored, or is refused.
func (c *catalog) find(ctx context.Context, word string) (_ offer, found bool, err error) {
	o, found := findOffer(c.b, word)
	if found && o.Refusal == "" {
		return o, true, nil
	}
	err = c.refresh(ctx)
	o, found = findOffer(c.b, word)
	return o, found, err
}

// refresh asks the open session, or else one beside it, which wakes no agent.
func (c *catalog) refresh(ctx context.Context) error {
	b := c.b
	if b.AsideOnly {
		return nil
	}
	if lister, ok := c.openLister(); ok {
		if err := c.store(ctx, lister); !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return err
		}
	}
	spec := b.spec()
	spec.Aside = true
	s, err := b.Host.Open(ctx, spec)
	if err != nil {
		return err
	}
	if lister, ok := session.As[hermit.CommandLister](s); ok {
		err = c.store(ctx, lister)
	}
	return errors.Join(err, s.Close())
}

func (c *catalog) openLister() (hermit.CommandLister, bool) {
	s := c.b.conversation.current()
	if s == nil {
		return nil, false
	}
	return session.As[hermit.CommandLister](s)
}

func (c *catalog) store(ctx context.Context, lister hermit.CommandLister) error {
	ctx, cancel := context.WithTimeout(ctx, catalogPatience)
	defer cancel()
	c.mu.Lock()
	c.asked = time.Now()
	c.mu.Unlock()
	all, err := lister.Commands(ctx)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	var kept []hermit.Command
	for _, command := range all {
		command.Help = clip(internal.OneLine(prefix(command.Help, 1000)), 200)
		command.Aliases = append([]string(nil), command.Aliases...) // none reads back as nil
		kept = append(kept, command)
	}
	changed, err := c.write(kept)
	if changed {
		c.b.announceMenu()
	}
	return err
}

func (c *catalog) write(all []hermit.Command) (changed bool, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if reflect.DeepEqual(all, storedCommands(c.b.Agent)) {
		return false, nil
	}
	err = internal.WriteJSON(c.b.Agent.Private(catalogFile), all, internal.Cached)
	return err == nil, err
}

// inBackground starts work, unless an earlier call's has yet to end.
func (c *catalog) inBackground(work func(context.Context) error) {
	r := c.b.running()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.background || !r.work.live() {
		return
	}
	c.background = r.work.start(func() {
		if err := work(r.work.ctx); !errors.Is(err, context.Canceled) {
			c.b.warn("list the CLI's commands", err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.background = false
	})
}

// afterTurn keeps the menu of m's chat up to date. It asks only the open session,
// so that whatever closes that ends the call too.
func (c *catalog) afterTurn(m hermit.Message) {
	c.mu.Lock()
	due := c.asked.IsZero() || time.Since(c.asked) > catalogAge
	c.mu.Unlock()
	if !due || !byPerson(m) {
		return
	}
	_, hasMenu := routes{c.b}.channel(m.Chat).(hermit.Menu)
	if lister, ok := c.openLister(); ok && hasMenu {
		c.inBackground(func(ctx context.Context) error { return c.store(ctx, lister) })
	}
}
