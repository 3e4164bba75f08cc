package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// silence is the answer of a task that has nothing to say.
	silence = "NOTHING_TO_SAY"
	// heartbeatSilence is the word that create-hermit-agent's heartbeats use for that.
	heartbeatSilence = "HEARTBEAT_OK"
	// maxLog is the size at which a task's log becomes <name>.log.1.
	maxLog = 4 << 20
)

// Send takes the result of a task: it logs it, and passes it to Notify unless
// there is nothing to say.
func (s *Scheduler) Send(_ context.Context, r hermit.Reply) (hermit.Sent, error) {
	if r.Skip > 0 || r.Kind == hermit.Progress {
		return hermit.Sent{}, nil
	}
	var agents []hermit.Agent
	if s.Agents != nil {
		agents = s.Agents()
	}
	i := slices.IndexFunc(agents, func(a hermit.Agent) bool { return a.Name == r.Chat.ID })
	s.mu.Lock()
	ready := s.agents != nil
	inConversation := ready && s.runsInConversation(r.Chat.ID, r.Chat.Topic)
	s.mu.Unlock()
	if i < 0 || !ready {
		return hermit.Sent{}, errors.New("the scheduler does not serve that agent now")
	}
	name := r.Chat.Topic
	if quiet(r) {
		r.Text = ""
	}
	if r.Text != "" || len(r.Files) > 0 {
		tell := s.announce
		if inConversation || r.Kind == hermit.Notice {
			tell = s.Notify
		}
		if err := tell(r.Chat.ID, labelled(name, r)); err != nil {
			return hermit.Sent{}, err
		}
	}
	s.warn(logRun(agents[i], name, r))
	if r.Kind != hermit.Notice {
		s.finish(agents[i], name, r)
	}
	return hermit.Sent{Pieces: []string{r.To}}, nil
}

func quiet(r hermit.Reply) bool {
	text := strings.Trim(r.Text, " \t\r\n.*`")
	return r.Kind == hermit.Answer && (text == "" || text == silence || text == heartbeatSilence)
}

func (s *Scheduler) runsInConversation(agent, task string) bool {
	t := s.agents[agent]
	return t != nil && t.files[task] != nil && t.files[task].Main
}

func (s *Scheduler) announce(agent string, r hermit.Reply) error {
	if s.Announce != nil {
		return s.Announce(agent, r)
	}
	return s.Notify(agent, r)
}

func labelled(name string, r hermit.Reply) hermit.Reply {
	head := "⏰ `" + name + "`"
	if r.Kind == hermit.Failure {
		head += " failed"
	}
	return hermit.Reply{Kind: r.Kind, Text: head + "\n\n" + r.Text, Files: r.Files, Quiet: r.Quiet || r.Kind == hermit.Notice}
}

func (s *Scheduler) finish(a hermit.Agent, name string, reply hermit.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter := s.waiters[reply.To]; waiter != nil {
		waiter <- reply
		delete(s.waiters, reply.To)
	}
	t := s.tasksOf(a)
	if r := s.historyOf(t)[name]; r != nil {
		if r.Running, r.Failure = "", ""; reply.Kind == hermit.Failure {
			r.Failure, _, _ = strings.Cut(reply.Text, "\n")
		}
		s.warn(t.history.save(t.Private(historyFile)))
	}
}

func logRun(a hermit.Agent, name string, r hermit.Reply) error {
	path := ".claude/state/" + name + ".log"
	if dir, err := a.Workspace(path); err == nil {
		if info, err := dir.Lstat(path); err == nil && info.Size() > maxLog {
			_ = dir.Rename(path, path+".1") // if not, it grows on
		}
		dir.Close()
	}
	if r.Text == "" {
		r.Text = "(nothing to say)"
	}
	return a.AppendFile(path, fmt.Appendf(nil, "== %s %s\n%s\n", time.Now().Format(time.RFC3339), r.Kind, strings.TrimSpace(r.Text)))
}
