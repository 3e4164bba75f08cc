package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/adopt"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func (e *exam) bots(ctx context.Context) {
	holders := map[string]string{}
	asked := make([]exam, len(e.members)+1)
	var all errgroup.Group
	all.SetLimit(8)
	for i, m := range append([]fleet.Member{{}}, e.members...) { // first the fleet's
		name := m.Agent.Name
		who, replace := cmp.Or(name, "the fleet"), "`"+strings.TrimSpace("hermitctl token "+name)+"`"
		token, err := e.Config.Root.Token(name)
		switch {
		case token != "" || err != nil:
		case name == "":
			token = strings.TrimSpace(os.Getenv("TELEGRAM_BOT_TOKEN")) // which `up` would store
		case m.Bare:
			token, err = adopt.Token(m)
		}
		number, _, _ := strings.Cut(token, ":")
		switch other, taken := holders[number]; {
		case err != nil:
			e.add("token", Fail, err.Error(), "mend that file")
		case token == "":
		case taken:
			e.add("token", Fail, who+" has the same bot as "+other, "make another with @BotFather, and give it to "+replace)
		default:
			holders[number], asked[i].Doctor = who, e.Doctor
			all.Go(func() error {
				asked[i].bot(ctx, who, replace, token)
				return nil
			})
			if m.Allow != nil && len(m.Allow) == 0 {
				e.add("token", Warn, name+" has a bot and hears no one", "put people's user ids under allow in "+e.Config.Path(name))
			}
		}
	}
	_ = all.Wait() // none fails
	for _, one := range asked {
		e.findings = append(e.findings, one.findings...)
	}
	if e.findings == nil {
		e.add("token", Warn, "there is no bot, so agents are only local", "get a token from @BotFather, and give it to `hermitctl token`")
	}
	e.plugins(holders)
}

// plugins finds where Claude's Telegram plugin would take a bot from its holder.
// The fleet's sessions have it switched off, and one that a person starts has not.
func (e *exam) plugins(holders map[string]string) {
	var reported []claude.TelegramPlugin
	for _, m := range append([]fleet.Member{{}}, e.members...) { // first any other folder
		dir, where := "", ""
		if m.Agent.Name != "" {
			dir = m.Agent.Dir()
			where = " in " + dir
		}
		plugin, found := new(claude.Host).TelegramPlugin(dir)
		number, _, _ := strings.Cut(plugin.Token, ":")
		holder, ours := holders[number]
		meant := holder == m.Agent.Name && m.Mode == fleet.Pane
		if !found || !ours || meant || slices.Contains(reported, plugin) {
			continue
		}
		reported = append(reported, plugin)
		mend := "take TELEGRAM_BOT_TOKEN out of " + cmp.Or(plugin.TokenIn, "your environment")
		if !slices.ContainsFunc(e.members, func(m fleet.Member) bool { return m.Mode == fleet.Pane }) { // which need it
			mend = fmt.Sprintf("set %q to false in %s, or %s", plugin.ID, plugin.EnabledIn, mend)
		}
		e.add("plugin", Warn, fmt.Sprintf("Claude's Telegram plugin is enabled and has the bot of %s, so any `claude` that you run%s takes its messages", holder, where), mend)
	}
}

func (e *exam) bot(ctx context.Context, who, replace, token string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	bot := e.Bot(token)
	me, err := bot.Me(ctx)
	var webhook string
	if err == nil {
		e.add("token", OK, who+" is @"+me.Username, "")
		webhook, err = bot.Webhook(ctx)
	}
	switch {
	case errors.Is(err, hermit.ErrBadToken):
		e.add("token", Fail, fmt.Sprintf("%s: %v", who, err), "get the token from @BotFather, and give it to "+replace)
	case err != nil:
		e.add("token", Fail, fmt.Sprintf("%s: Telegram does not answer: %v", who, err), "check the network, HTTPS_PROXY and TELEGRAM_API_URL, and try again in a minute")
	case webhook != "":
		e.add("webhook", Fail, fmt.Sprintf("@%s has a webhook on %s, so %s gets no messages", me.Username, webhook, who),
			"remove it with the Bot API's deleteWebhook, or give another bot to "+replace)
	default:
		e.add("webhook", OK, "@"+me.Username+" has none", "")
	}
}

func (e *exam) secrets(context.Context) {
	if runtime.GOOS == "windows" {
		return // its modes say nothing of who may read
	}
	private := func(path string, level Level) {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			e.add("permissions", level, fmt.Sprintf("%s is open to other users (mode %o)", path, info.Mode().Perm()),
				"chmod go-rwx '"+strings.ReplaceAll(path, "'", `'\''`)+"'")
		}
	}
	root := e.Config.Root
	private(root.Private(), Fail)
	private(root.TokenPath(""), Fail)
	private(root.ClusterCredentialsPath(), Fail)
	for _, m := range e.members {
		private(root.TokenPath(m.Agent.Name), Fail)
		for _, path := range adopt.SecretFiles(m.Agent) {
			private(path, Warn) // a folder above it may keep others out
		}
	}
	if e.findings == nil {
		e.add("permissions", OK, "only you can read the tokens", "")
	}
}
