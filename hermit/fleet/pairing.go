package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	codeLength = 10 // of base32: 50 bits
	codeLife   = 15 * time.Minute
	codeTries  = 5
)

// pairing is the code with which the first user becomes the owner.
type pairing struct {
	sync.Mutex
	code    string
	expires time.Time
	tries   int
}

func (p *pairing) valid() bool { return p.tries > 0 && time.Now().Before(p.expires) }

// offerPairing announces a new code if a bot of s has no allow-list and no code
// is valid.
func (rc reception) offerPairing(s *service) {
	f := rc.fleet
	var unclaimed *bot
	f.mu.RLock()
	ctx := f.ctx
	for _, name := range slices.Sorted(maps.Keys(f.bots)) {
		if b := f.bots[name]; b.service == s && b.polled && f.allowedLocked(s, cmp.Or(b.agent, f.master)) == nil {
			unclaimed = b
			break
		}
	}
	f.mu.RUnlock()
	p := &s.pairing
	p.Lock()
	defer p.Unlock()
	if unclaimed == nil || ctx == nil || s.OnPair == nil || p.valid() {
		return
	}
	code := rand.Text()[:codeLength]
	p.code, p.tries, p.expires = code, codeTries, time.Now().Add(codeLife).Round(0) // by the wall clock
	f.spawn(func() {
		link := ""
		if intro, ok := unclaimed.channel.(hermit.Introducer); ok {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			link, _ = intro.Link(ctx, code) // the code works without it
		}
		s.OnPair(code, link)
	})
}

// pair takes a direct message to a bot that has no allow-list. Any but the
// right code gets no reply.
func (rc reception) pair(s *service, agent string, m hermit.Message) error {
	f := rc.fleet
	guess, started := strings.CutPrefix(m.Text, "/start ")
	guess = strings.ToUpper(strings.TrimSpace(strings.Trim(guess, "`* \n"))) // a pasted code may keep its formatting
	if m.Edited || !started && (len(guess) != codeLength || strings.Contains(guess, " ")) {
		return nil // not meant as a code, so it spends no try
	}
	if paired, err := rc.redeem(s, guess, m); !paired {
		rc.offerPairing(s)
		return err
	}
	f.log().Info("paired", "channel", m.Chat.Channel, "owner", m.From.ID, "name", m.From.Name)
	defer f.wakeAll()
	_ = f.tell(agent, hermit.Reply{Chat: m.Chat, Text: "Paired: you are now the owner. /help lists the commands.", Quiet: true})
	return nil
}

func (rc reception) redeem(s *service, guess string, m hermit.Message) (paired bool, err error) {
	f := rc.fleet
	p := &s.pairing
	p.Lock()
	defer p.Unlock()
	if !p.valid() {
		return false, nil
	}
	if subtle.ConstantTimeCompare([]byte(guess), []byte(p.code)) != 1 {
		p.tries--
		return false, nil
	}
	admit := s.change(func(r *record) {
		r.Owner = m.From.ID
		r.PairedBy = pairingKey(m)
	})
	if err := f.remember(admit); err != nil {
		return false, err
	}
	p.tries = 0
	return true, nil
}

func pairingKey(m hermit.Message) string { return m.Chat.Channel + " " + m.ID }

// pairedBy reports whether m is the message that made its sender the owner. If the
// fleet ends before the service hears that it arrived, it comes again.
func (ro *roster) pairedBy(s *service, m hermit.Message) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	return ro.stored.of(s).PairedBy == pairingKey(m)
}
