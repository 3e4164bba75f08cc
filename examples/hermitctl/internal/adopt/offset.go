package adopt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
)

// retention is how long Telegram keeps an update that is not acknowledged.
const retention = 24 * time.Hour

// An offset is the last update that an old bridge handled, and perhaps did not
// live to acknowledge.
type offset struct {
	Token  string    `json:"token"` // its fingerprint
	After  int64     `json:"after"`
	Copied time.Time `json:"copied"`
}

func offsetPath(a hermit.Agent) string { return a.Private("adopted-offset.json") }

func readOffset(a hermit.Agent) (int64, error) {
	path := filepath.Join(a.Dir(), offsetFile)
	data, err := readText(path)
	text := strings.TrimSpace(string(data))
	if err != nil || text == "" {
		return 0, err
	}
	after, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s holds no update id: mend or remove it", path)
	}
	return after, nil
}

// Resume makes an agent's bot begin where its old bridge ended. The offset is
// spent once a later message is stored, which proves that Telegram has had it:
// used again after ids have started anew, it could drop messages.
func Resume(a hermit.Agent, bot *telegram.Bot) hermit.Channel {
	var o offset
	if exists, err := readJSON(offsetPath(a), &o); !exists || err != nil || o.Token != fingerprint(bot.Token) || time.Since(o.Copied) > retention {
		return bot
	}
	bot.After = o.After
	return resumed{bot, sync.OnceFunc(func() { _ = os.Remove(offsetPath(a)) })} // or else it expires
}

type resumed struct {
	*telegram.Bot
	spend func()
}

func (r resumed) Receive(ctx context.Context, store func(hermit.Message) error) error {
	return r.Bot.Receive(ctx, func(m hermit.Message) error {
		r.spend()
		return store(m)
	})
}
