package bridge

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A life is what one run of the program had done when it was killed.
type life struct {
	files   map[string][]byte
	prompts []string
	sent    []delivery
	// acked counts the messages that Store had accepted.
	acked   int
	counted int32
}

// live serves messages on root, and is killed just before its nth change of a
// record. If it makes fewer, it finishes and files is nil.
func live(t *testing.T, root string, messages []hermit.Message, n int, seed uint64) life {
	host, ch := new(hermittest.Host), new(hermittest.Channel)
	var acked, counted, sends atomic.Int32
	host.OnTurn = func(_ context.Context, c call) (hermit.Result, error) {
		time.Sleep(time.Duration(len(c.Prompt.Text)%3) * 400 * time.Millisecond)
		return hermit.Result{Text: fmt.Sprint("unique ", rand.Uint64())}, nil
	}
	ch.OnSend = func(context.Context, hermit.Reply) error {
		if (uint64(sends.Add(1))+seed)%5 == 0 {
			return os.ErrDeadlineExceeded
		}
		return nil
	}
	r := &rig{t: t, host: host, ch: ch}
	r.Bridge = &Bridge{
		Agent: hermit.Agent{Root: hermit.Root(root), Name: "asst"}, Host: host, NoDailyLog: true,
		Route: func(hermit.Chat) hermit.Channel { return ch },
		Commands: []Command{{Name: "count", Run: func(context.Context, *Bridge, hermit.Message, string) (string, error) {
			counted.Add(1)
			return "", nil
		}}},
	}
	var end life
	observe := func() {
		end.prompts, end.sent, end.acked, end.counted = r.prompts(), ch.Deliveries(), int(acked.Load()), counted.Load()
	}
	r.beforeWrite = func() error {
		if n--; n == 0 {
			end.files = readTree(root)
			observe()
		}
		if n <= 0 {
			return os.ErrClosed // whatever the dead do next is thrown away
		}
		return nil
	}
	r.start()
	for i, m := range messages {
		if r.Store(m) != nil {
			break
		}
		acked.Add(1)
		pass(time.Duration((uint64(i)+seed)%3) * 300 * time.Millisecond)
	}
	pass(20 * time.Second)
	r.stop()
	if end.files == nil {
		observe()
	}
	return end
}

func readTree(root string) map[string][]byte {
	files := map[string][]byte{}
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(path); err == nil {
			files[path] = data
		}
		return nil
	})
	return files
}

func writeTree(t *testing.T, root string, files map[string][]byte) {
	err := os.RemoveAll(root)
	if err == nil {
		err = os.MkdirAll(filepath.Join(root, "asst"), 0o700)
	}
	for path, data := range files {
		if err == nil {
			if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
				err = os.WriteFile(path, data, 0o600)
			}
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

// TestCrashAtEveryStep kills the program before each change of a record in
// turn, kills the next run too at a seeded step, and lets a third finish.
func TestCrashAtEveryStep(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		synctest.Test(t, func(t *testing.T) {
			random, root := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
			kinds := [][]hermit.Message{{{}}, {{}}, {{Text: "/count"}}, {{Album: "a"}, {Album: "a"}}, {{}}}
			random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
			messages := slices.Concat(kinds...)
			for i := range messages {
				m := &messages[i]
				if m.ID, m.Chat.ID = fmt.Sprint(i), owner; m.Text == "" {
					m.Text = fmt.Sprintf("<%d>%s", i, strings.Repeat(".", random.IntN(3)))
				}
			}
			for first := 1; ; first++ {
				var lives []life
				var files map[string][]byte
				rest := messages
				for _, n := range []int{first, 1 + random.IntN(4), 1000} {
					writeTree(t, root, files)
					l := live(t, root, rest, n, seed)
					if lives, files = append(lives, l), l.files; files == nil {
						break
					}
					rest = rest[max(0, l.acked-random.IntN(3)):] // an acknowledgement can be lost too
				}
				if err := checkLives(messages, lives); err != nil {
					t.Fatalf("seed %d, step %d: %v", seed, first, err)
				}
				if left, _ := os.ReadDir(filepath.Join(root, ".hermit/agents/asst/queue")); len(left) > 0 {
					t.Fatalf("seed %d, step %d: %v is left in the queue", seed, first, left)
				}
				if len(lives) == 1 {
					if first < 3*len(messages) {
						t.Fatalf("only %d steps were tried", first)
					}
					return
				}
			}
		})
	}
}

func checkLives(messages []hermit.Message, lives []life) error {
	var counted int32
	for _, l := range lives {
		counted += l.counted
	}
	if counted > 1 {
		return fmt.Errorf("the command ran %d times", counted)
	}
	var order []string
	for _, m := range messages {
		var last []hermit.Reply
		runs := 0
		for _, l := range lives {
			for _, p := range l.prompts {
				if !strings.Contains(p, m.Text) {
					continue
				}
				if runs++; len(last) > 0 || runs > 2 || runs == 2 && !strings.HasPrefix(p, interruptedNote) {
					return fmt.Errorf("run %d of %s, after %d replies, was %q", runs, m.ID, len(last), p)
				}
			}
			before := len(last)
			for _, d := range l.sent {
				if d.To == m.ID && (d.Kind == hermit.Answer || d.Kind == hermit.Failure) {
					last = append(last, d.Reply)
				}
			}
			if len(last) > before+1 {
				return fmt.Errorf("%s was answered twice in one run", m.ID)
			}
		}
		switch {
		case len(last) == 0:
			return fmt.Errorf("%s was never answered", m.ID)
		case last[0].Text != last[len(last)-1].Text:
			return fmt.Errorf("%s got two different answers: %v", m.ID, last)
		case m.Text == "/count":
		case last[0].Kind == hermit.Failure && (len(lives) < 3 || !strings.Contains(last[0].Text, "set aside")):
			return fmt.Errorf("%s failed: %s", m.ID, last[0].Text)
		case last[0].Text != "" && last[0].Kind == hermit.Answer && runs == 0:
			return fmt.Errorf("%s was answered and never run", m.ID)
		default:
			order = append(order, m.ID)
		}
	}
	var got []string
	for _, l := range lives {
		for _, d := range l.sent {
			if d.Kind != hermit.Notice && slices.Contains(order, d.To) && !slices.Contains(got, d.To) {
				got = append(got, d.To)
			}
		}
	}
	if !slices.Equal(got, order) {
		return fmt.Errorf("answered in the order %v", got)
	}
	return nil
}

func TestTurnCutTwiceIsSetAside(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		id := r.send(hang)
		next := r.send("next")
		for range 2 {
			pass(time.Second)
			r.crash()
		}
		r.has(r.answer(id).Text, "twice", "set aside")
		r.answer(next)
		r.is.Equal(r.prompts(), []string{hang, interruptedNote + "\n\n" + hang, "next"})
		r.is.Equal(r.host.Calls()[1].Session, r.host.Calls()[0].Session)
		_, aside, _ := r.backlog()
		r.is.Equal(aside, 1)
	})
}

func TestCleanShutdownIsReportedNotReplayed(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		id, next := r.send(hang), r.send("next")
		pass(time.Minute)
		r.stop()
		r.is.Equal(len(r.saying("shut down")), 1) // before Run returned
		r.is.True(r.saying("⏳")[0].Deleted)
		r.start() // the same Bridge
		r.answer(next)
		r.is.Equal(r.answer(id).Kind, hermit.Failure)
		r.is.Equal(r.prompts(), []string{hang, "next"})
	})
}

func TestAReplyWhoseSendingCrashesTwiceIsSetAside(t *testing.T) {
	bubble(t, func(r *rig) {
		var deadly atomic.Int32
		hangs := func(ctx context.Context, reply hermit.Reply) error {
			if reply.Text != "echo: deadly" {
				return nil
			}
			deadly.Add(1)
			<-ctx.Done()
			return ctx.Err()
		}
		r.ch.OnSend = hangs
		r.start()
		id, next := r.send("deadly"), r.send("next")
		for range 3 { // a clean stop is no crash
			pass(time.Second)
			r.restart()
		}
		root := string(r.Agent.Root)
		for range 2 {
			pass(time.Second)
			files := readTree(root)
			r.stop()
			writeTree(t, root, files)
			r.restart()
		}
		d := r.answer(id)
		r.has(d.Text, "set aside", "stopped twice")
		r.is.Equal(string(d.Contents[0]), "echo: deadly")
		r.is.Equal(r.answer(next).Text, "echo: next")
		r.is.Equal(deadly.Load(), int32(5))
	})
}
