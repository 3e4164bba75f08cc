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

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var (
	soakLong = flag.Bool("soak.long", false, "soak with over 2,000 messages, half of them to real CLIs")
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
	// upgrading is held while the CLI is away, when hermitctl refuses a CODEX_BIN that names it.
	upgrading sync.RWMutex
	// resumed is when the owner last ended a hold.
	resumed time.Time

	mu     sync.Mutex
	counts map[string]int
	output strings.Builder // of the tools
}

type soakAgent struct {
	hermit.Agent
	chat  *telegramtest.Chat
	sent  []string // tags, in order
	posts []telegramtest.Message
	// heard reports whether the model had one message when it was given another.
	heard func(earlier, later string) bool
}

// TestSoak is described in docs/testing.md.
func TestSoak(t *testing.T) {
	t.Parallel()
	messages, killEvery := 120, 30
	if *soakLong {
		messages, killEvery = 1500, 50 // and their corrections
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
				a.posts = append(a.posts, a.chat.Say("/reset")) // leaves a session for the reaper
			}
		case 4, 8:
			s.react(a, pick)
		case 1, 9:
			s.stash(a)
		}
		switch n % 40 {
		case 20:
			s.tools.Go(s.reap)
		case 10, 30:
			s.readPage(a)
		case 25:
			s.tools.Go(s.backUp)
		case 35:
			s.tools.Go(s.upgradeCLI)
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
		s.checkJournal(a)
	}
	s.checkTokens()

	for _, bot := range s.bots {
		for _, call := range bot.Calls() {
			if call.Fault != "" {
				s.count("Telegram faults", 1)
			}
		}
	}
	s.countRefusals()
	s.count("wakes", strings.Count(s.fleetLogs(), "woke"))
	report, _ := json.MarshalIndent(s.counts, "", "  ")
	t.Logf("seed %d, in %s: %s", *soakSeed, took.Round(time.Second), report)
	for _, fault := range []string{
		"fleet kills", "CLI kills", "Telegram faults", "drafts", "corrections taken", "wakes", "sessions reaped", "wake targets kept",
		"upgrades of the CLI", "reactions", "old status files", "usage limits", "overloads",
		"holds by a budget", "visits to the page", "backups", "answers found in the journal",
	} {
		if s.counts[fault] == 0 {
			t.Errorf("the soak had no %s", fault)
		}
	}
	if s.counts["answered"] < s.counts["messages"]*3/4 {
		t.Error("too few answers for the faults to explain")
	}
	if *soakLong && s.counts["messages to real CLIs"]*2 < s.counts["messages"] {
		t.Error("under half of the messages went to real CLIs")
	}
}

var soakFlags = []string{"--idle", "4s", "--max-awake", "12"}

// newSoak makes four agents on the real CLIs and sixteen on the stand-in. Three
// have bots of their own, and the rest share the fleet's.
func newSoak(t *testing.T) *soak {
	is := is.New(t)
	s := &soak{world: newWorld(t), rand: rand.New(rand.NewPCG(*soakSeed, 0)), counts: map[string]int{}}
	claude, codex := s.useClaude(), s.useCodex()
	heard := func(earlier, later string) bool {
		has := func(prompts []string) bool {
			all := strings.Join(prompts, "\n")
			return strings.Contains(all, earlier) && strings.Contains(all, later)
		}
		return slices.ContainsFunc(claude.Requests(), func(r claudetest.Request) bool { return has(r.Prompts) }) ||
			slices.ContainsFunc(codex.Requests(), func(r codextest.Request) bool { return has(r.Prompts) })
	}
	hermittest.Program(t, "flock")
	hermittest.Program(t, "setsid")
	standIn, err := filepath.Abs("testdata/standin-codex.sh")
	is.NoErr(err)
	is.NoErr(os.Symlink(standIn, s.codexLink()))
	s.env = append(s.env, "CODEX_BIN="+s.codexLink(), "REAL_CODEX="+hermittest.Program(t, "codex"))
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
		a := &soakAgent{Agent: hermit.Agent{Root: hermit.Root(s.root), Name: name}, heard: heard}
		s.agents = append(s.agents, a)
		if !slices.Contains([]int{2, 4, 9}, i) { // a direct chat streams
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
	s.turnPartsOn()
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

// say sends message n, and at first one to each agent. One to a real CLI is followed
// by a correction, which may or may not be in time.
func (s *soak) say(n int) {
	a := s.agents[n%soakAgents]
	share := 0.06
	if *soakLong {
		share = 0.37
	}
	toReal := s.rand.Float64() < share
	for chosen := n < soakAgents; !chosen; chosen = a.isReal() == toReal {
		a = s.agents[s.rand.IntN(soakAgents)]
	}
	s.sayTo(a, n)
	if a.isReal() {
		time.Sleep(time.Duration(s.rand.IntN(500)) * time.Millisecond)
		s.sayTo(a, n+50000)
	}
}

func (s *soak) sayTo(a *soakAgent, n int) {
	tag := fmt.Sprintf("msg-%05d", n)
	a.sent = append(a.sent, tag)
	s.count("messages", 1)
	if !a.isReal() {
		a.posts = append(a.posts, a.chat.Say(tag+" please"))
		return
	}
	s.count("messages to real CLIs", 1)
	a.chat.Say(tag + " " + script(step{Text: "Working on it.", Shell: "sleep 0.3"}, step{Text: "done " + tag + " in run 0", Pace: 30 * time.Millisecond}))
}

func (a *soakAgent) isReal() bool { return strings.HasPrefix(a.Name, "real") }

var (
	soakAnswer = regexp.MustCompile(`(?m)^done ((?:msg-\d+ )+)in run \d+$`)
	soakAside  = regexp.MustCompile(`set aside in (/\S+\w)`)
)

// A lastWord is an answer, or the report that a message is set aside.
type lastWord struct {
	tag, text string
	aside     bool
}

// lastWords reads them from the chat, and the rest of what the bot has said. One
// that covers several messages counts for each.
func (a *soakAgent) lastWords() (words []lastWord, rest []string) {
	for _, m := range a.chat.Messages() {
		answers, aside := soakAnswer.FindAllStringSubmatch(m.Text, -1), soakAside.FindStringSubmatch(m.Text)
		switch {
		case strings.HasPrefix(m.Text, "⏳"):
			rest = append(rest, m.Text)
		case aside != nil:
			var record struct {
				Message hermit.Message
				Parts   []hermit.Message
			}
			data, _ := os.ReadFile(filepath.Join(aside[1], "record.json"))
			_ = json.Unmarshal(data, &record) // without it, the tag is none that was sent
			for _, part := range append([]hermit.Message{record.Message}, record.Parts...) {
				tag, _, _ := strings.Cut(part.Text, " ")
				words = append(words, lastWord{tag, m.Text, true})
			}
		case answers != nil:
			for _, answer := range answers {
				for _, tag := range strings.Fields(answer[1]) {
					words = append(words, lastWord{tag: tag, text: answer[0]})
				}
			}
		default:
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
		s.topUp()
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
			if words, rest := a.lastWords(); a.unsettled() > 0 {
				backlog, _ := bridge.ReadBacklog(a.Agent)
				s.t.Errorf("%s: %d unsettled, %d queued, held %q; it was sent %v, and said %v and %q", a.Name, a.unsettled(), backlog.Waiting, backlog.Held, a.sent, words, rest)
			}
		}
		s.t.FailNow()
	}
}

func (s *soak) killFleet() {
	time.Sleep(time.Duration(s.rand.IntN(300)) * time.Millisecond)
	s.fleet.kill()
	left := s.agentProcesses()
	s.upgrading.RLock()
	s.fleet = s.up(soakFlags...)
	s.upgrading.RUnlock()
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
	s.upgrading.RLock()
	out := s.run(args...)
	s.upgrading.RUnlock()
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
// once, so the very same words may come again; a second run's would differ. A
// message that was corrected has the answer to its correction, from a model that
// had heard both.
func (s *soak) checkChat(a *soakAgent) {
	all, rest := a.lastWords()
	var words []lastWord
	for i, w := range all {
		// What a CLI had said when it was killed stays in the chat.
		cut := !w.aside && slices.ContainsFunc(all[i:], func(later lastWord) bool {
			return later.aside && later.tag == w.tag && strings.Contains(later.text, "killed")
		})
		if slices.Contains(all[:i], w) {
			s.count("replies shown twice", 1)
		} else if !cut {
			words = append(words, w)
		}
	}
	var tags []string
	for _, w := range words {
		for at := len(tags); !w.aside && at < slices.Index(a.sent, w.tag) && a.heard(a.sent[at], w.tag); at++ {
			tags = append(tags, a.sent[at])
			s.count("answered", 1)
			s.count("answered with their correction", 1)
		}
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
		s.t.Errorf("%s was sent\n%v\nand dealt with\n%v\nIt also said %q", a.Name, a.sent, words, rest)
	}
	s.count("drafts", len(a.chat.Drafts()))
	s.count("corrections taken", countText(a.chat, "has this now"))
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
