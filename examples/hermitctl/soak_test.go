//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var (
	soakLong = flag.Bool("soak.long", false, "soak with 2,000 messages, not 120")
	soakSeed = flag.Uint64("soak.seed", 1, "the seed of the soak's messages and faults")
)

const (
	soakAgents = 20
	// soakWindow is how many messages may be unanswered before the next is sent.
	soakWindow = 20
	// soakPatience bounds a time in which no message at all is dealt with.
	soakPatience = 3 * time.Minute
)

// A soak is a fleet under faults, and all that was done to it.
type soak struct {
	*world
	rand   *rand.Rand
	server *telegramtest.Server
	bots   []*telegramtest.Bot
	agents []*soakAgent
	fleet  *running
	// tools are the runs of hermitctl beside the fleet.
	tools sync.WaitGroup

	mu     sync.Mutex
	counts map[string]int
	output strings.Builder // of the tools
}

type soakAgent struct {
	hermit.Agent
	chat *telegramtest.Chat
	sent []string // tags, in order
}

// TestSoak is described in docs/testing.md.
func TestSoak(t *testing.T) {
	t.Parallel()
	messages, killEvery := 120, 30
	if *soakLong {
		messages, killEvery = 2000, 50
	}
	s := newSoak(t)
	fresh := s.atRest()

	began := time.Now()
	s.fleet = s.up(soakFlags...)
	s.server.Chaos(*soakSeed, 0.05)
	nextKill := killEvery/2 + s.rand.IntN(killEvery)
	for n := range messages {
		s.await(soakWindow)
		s.say(n)
		// The last fleet lives for a quarter of the messages, so that a leak can show.
		if n == nextKill && n < messages*3/4 {
			nextKill += 1 + s.rand.IntN(2*killEvery)
			s.killFleet()
		}
		a, pick := s.agents[s.rand.IntN(soakAgents)], s.rand.Int()
		switch n % 10 {
		case 0:
			s.killCLI(pick)
		case 3:
			s.tools.Go(func() { s.tool("hibernate", a.Name) })
		case 6:
			if len(a.sent) > 0 && a.unsettled() == 0 { // or it would stop a turn
				a.chat.Say("/reset") // leaves a session for the reaper
			}
		}
		if n%40 == 20 {
			s.tools.Go(s.reap)
		}
	}
	s.await(0)
	s.tools.Wait()
	s.server.Chaos(0, 0)
	took := time.Since(began)

	s.reapAmongSleepers()
	s.checkLeaks(fresh, s.atRest())
	s.checkCleanStop()
	for _, a := range s.agents {
		s.checkChat(a)
	}
	s.checkTokens()

	for _, bot := range s.bots {
		for _, call := range bot.Calls() {
			if call.Fault != "" {
				s.count("Telegram faults", 1)
			}
		}
	}
	s.count("wakes", strings.Count(s.fleetLogs(), "woke"))
	report, _ := json.MarshalIndent(s.counts, "", "  ")
	t.Logf("seed %d, %d messages in %s: %s", *soakSeed, messages, took.Round(time.Second), report)
	for _, fault := range []string{"fleet kills", "CLI kills", "Telegram faults", "wakes", "sessions reaped", "wake targets kept"} {
		if s.counts[fault] == 0 {
			t.Errorf("the soak had no %s", fault)
		}
	}
	if s.counts["answered"] < messages*3/4 {
		t.Error("too few answers for the faults to explain")
	}
}

var soakFlags = []string{"--idle", "4s", "--max-awake", "12"}

// newSoak makes four agents on the real CLIs and sixteen on the stand-in. Three
// have bots of their own, and the rest share the fleet's.
func newSoak(t *testing.T) *soak {
	is := is.New(t)
	s := &soak{world: newWorld(t), rand: rand.New(rand.NewPCG(*soakSeed, 0)), counts: map[string]int{}}
	s.useClaude()
	s.useCodex()
	hermittest.Program(t, "flock")
	hermittest.Program(t, "setsid")
	standIn, err := filepath.Abs("testdata/standin-codex.sh")
	is.NoErr(err)
	s.env = append(s.env, "CODEX_BIN="+standIn, "REAL_CODEX="+hermittest.Program(t, "codex"))
	for _, dir := range []string{"sessions/2026/01/01", "thread-writer-locks"} {
		is.NoErr(os.MkdirAll(filepath.Join(s.home, ".codex", dir), 0o700))
	}
	s.server = s.useTelegram()
	shared := s.server.NewBot("fleet_bot")
	s.bots = append(s.bots, shared)
	for i := range soakAgents {
		name, host := fmt.Sprintf("agent%02d", i), "codex"
		if i%5 == 4 {
			name, host = fmt.Sprintf("real%02d", i), []string{"claude", "codex"}[i%2]
		}
		a := &soakAgent{Agent: hermit.Agent{Root: hermit.Root(s.root), Name: name}}
		if s.agents = append(s.agents, a); i < 2 || i > 4 {
			s.newQuiet(name, "--host", host)
			continue
		}
		bot, chat := s.newOnBot(s.server, name, "--host", host)
		a.chat, s.bots = chat, append(s.bots, bot)
	}
	for _, a := range s.agents {
		if strings.HasPrefix(a.Name, "agent") { // the stand-in has no server
			s.write(a.Name+".toml", s.read(a.Name+".toml")+"\n[codex]\nprotocol = \"exec\"\n")
		}
	}
	s.env = append(s.env, "TELEGRAM_BOT_TOKEN="+shared.Token, fmt.Sprint("TELEGRAM_CHAT_ID=", owner.ID))
	s.fleet = s.up(soakFlags...)
	forum := s.server.NewForum(shared)
	forum.As(owner).Say("/home@fleet_bot")
	for _, a := range s.agents {
		if a.chat == nil {
			topic, err := forum.WaitTopic(s.waiting(), a.Name)
			is.NoErr(err)
			a.chat = forum.As(owner).In(topic)
			s.eventually("the topic is stored", func() bool { return strings.Contains(s.read(".hermit/fleet.json"), a.Name) })
		}
	}
	return s
}

func (s *soak) count(what string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what] += n
}

// say sends message n. The real CLIs get a quarter of their share, and one each at first.
func (s *soak) say(n int) {
	a := s.agents[n%soakAgents]
	for chosen := n < soakAgents; !chosen; chosen = !a.isReal() || s.rand.IntN(4) == 0 {
		a = s.agents[s.rand.IntN(soakAgents)]
	}
	s.sayTo(a, n)
}

func (s *soak) sayTo(a *soakAgent, n int) {
	tag := fmt.Sprintf("msg-%05d", n)
	a.sent = append(a.sent, tag)
	if !a.isReal() {
		a.chat.Say(tag + " please")
		return
	}
	s.count("messages to real CLIs", 1)
	a.chat.Say(tag + " " + script(step{Shell: "sleep 0.1"}, step{Text: "done " + tag + " in run 0"}))
}

func (a *soakAgent) isReal() bool { return strings.HasPrefix(a.Name, "real") }

var (
	soakAnswer = regexp.MustCompile(`^done (msg-\d+) in run \d+$`)
	soakAside  = regexp.MustCompile(`set aside in (/\S+\w)`)
)

// A lastWord is an answer, or the report that a message is set aside.
type lastWord struct {
	tag, text string
	aside     bool
}

// lastWords reads them from the chat, and the rest of what the bot has said.
func (a *soakAgent) lastWords() (words []lastWord, rest []string) {
	for _, m := range a.chat.Messages() {
		if found := soakAnswer.FindStringSubmatch(m.Text); found != nil {
			words = append(words, lastWord{tag: found[1], text: m.Text})
		} else if found := soakAside.FindStringSubmatch(m.Text); found != nil {
			var record struct{ Message hermit.Message }
			data, _ := os.ReadFile(filepath.Join(found[1], "record.json"))
			_ = json.Unmarshal(data, &record) // without it, the tag is none that was sent
			tag, _, _ := strings.Cut(record.Message.Text, " ")
			if n := len(words) - 1; n >= 0 && a.isReal() && words[n].tag == tag && !words[n].aside && strings.Contains(m.Text, "killed") {
				words = slices.DeleteFunc(words, func(w lastWord) bool { return w.tag == tag }) // what it had said when it was killed
			}
			words = append(words, lastWord{tag, m.Text, true})
		} else {
			rest = append(rest, m.Text)
		}
	}
	return words, rest
}

// unsettled counts the messages after the newest that has had its last word.
func (a *soakAgent) unsettled() int {
	words, _ := a.lastWords()
	if len(words) == 0 {
		return len(a.sent)
	}
	return len(a.sent) - 1 - slices.Index(a.sent, words[len(words)-1].tag)
}

// await waits until no more than limit messages are unsettled.
func (s *soak) await(limit int) {
	for last, since := -1, time.Now(); ; time.Sleep(100 * time.Millisecond) {
		total := 0
		for _, a := range s.agents {
			total += a.unsettled()
		}
		if total <= limit {
			return
		}
		if total != last {
			last, since = total, time.Now()
		}
		if time.Since(since) < soakPatience {
			continue
		}
		for _, a := range s.agents {
			if _, rest := a.lastWords(); a.unsettled() > 0 {
				backlog, _ := bridge.ReadBacklog(a.Agent)
				s.t.Errorf("%s: %d unsettled, %d queued, backlog.Held %q; it said %q", a.Name, a.unsettled(), backlog.Waiting, backlog.Held, rest)
			}
		}
		s.t.FailNow()
	}
}

func (s *soak) killFleet() {
	time.Sleep(time.Duration(s.rand.IntN(300)) * time.Millisecond)
	s.fleet.kill()
	left := s.agentProcesses()
	s.fleet = s.up(soakFlags...)
	s.count("fleet kills", 1)
	s.count("processes left by those, and swept", len(left))
	for _, p := range left {
		if p.Alive() {
			s.t.Errorf("%s outlived the start after a kill", p.line)
		}
	}
}

// killCLI kills one of the fleet's children, if it has one soon.
func (s *soak) killCLI(pick int) {
	for range 20 {
		clis := slices.DeleteFunc(s.agentProcesses(), func(p soakProcess) bool { return p.parent != s.fleet.cmd.Process.Pid })
		if len(clis) > 0 {
			if p := clis[pick%len(clis)]; p.kill() {
				if s.count("CLI kills", 1); !strings.Contains(p.line, "standin") {
					s.count("CLI kills, of real ones", 1)
				}
				return
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// tool runs a command that may fail, since the fleet may die under it.
func (s *soak) tool(args ...string) outcome {
	out := s.run(args...)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output.WriteString(out.stdout + out.stderr)
	return out
}

// reap runs the reaper with no regard for age. A session that stops being an
// agent's never becomes so again, so none that it took may be one afterwards.
func (s *soak) reap() {
	var report struct {
		Reaped []struct {
			Session string `json:"session_id"`
		}
	}
	out := s.tool("reap", "--age-days", "0", "--json")
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil {
		s.t.Errorf("reap: %v\n%s", err, out.stderr)
	}
	s.count("sessions reaped", len(report.Reaped))
	for _, a := range s.agents {
		state, _ := a.State() // checked at rest
		for _, gone := range report.Reaped {
			if gone.Session == state.Session || state.Paused != nil && gone.Session == state.Paused.Session {
				s.t.Errorf("the reaper took %s, the conversation of %s", gone.Session, a.Name)
			}
		}
	}
}

// reapAmongSleepers reaps while all are hibernated, and looks for their transcripts.
func (s *soak) reapAmongSleepers() {
	s.agents[0].chat.Say("/reset")
	s.rest()
	s.reap()
	for _, a := range s.agents {
		state, err := a.State()
		is.New(s.t).NoErr(err)
		if state.Session == "" {
			continue
		}
		codex, _ := filepath.Glob(filepath.Join(s.home, ".codex/sessions/*/*/*/*"+state.Session+".jsonl"))
		claude, _ := filepath.Glob(filepath.Join(s.home, ".claude/projects/*", state.Session+".jsonl"))
		words, _ := a.lastWords()
		switch {
		case len(codex)+len(claude) > 0:
			s.count("wake targets kept", 1)
		case !words[len(words)-1].aside: // a first turn that is killed may store nothing
			s.t.Errorf("the wake target of %s is gone", a.Name)
		}
	}
}

// checkChat wants one last word for each message, in order. Sending is at least
// once, so the very same words may follow themselves; a second run's would differ.
func (s *soak) checkChat(a *soakAgent) {
	words, rest := a.lastWords()
	all := len(words)
	words = slices.Compact(words)
	s.count("replies shown twice", all-len(words))
	var tags []string
	for _, w := range words {
		tags = append(tags, w.tag)
		switch {
		case !w.aside:
			s.count("answered", 1)
		case strings.Contains(w.text, "stopped twice"):
			s.count("set aside: cut by two kills of the fleet", 1)
		case strings.Contains(w.text, "killed"):
			s.count("set aside: CLI killed", 1)
		default:
			s.t.Errorf("%s: no fault explains %q", a.Name, w.text)
		}
	}
	if !slices.Equal(tags, a.sent) {
		s.t.Errorf("%s was sent\n%v\nand dealt with\n%v\nIt also said %q", a.Name, a.sent, tags, rest)
	}
	for _, text := range rest {
		if strings.Contains(text, "no longer exists") {
			if s.count("conversations lost by a kill in their first turn", 1); !a.isReal() {
				s.t.Errorf("%s lost a conversation, which the stand-in stores before it names it", a.Name)
			}
		}
		if strings.HasPrefix(text, "⏳") {
			s.count("progress messages left", 1)
		}
	}
}
