//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/bridge"
)

// codexLink is the CLI as the fleet knows it: a link, as a package manager lays.
func (s *soak) codexLink() string { return filepath.Join(s.home, "standin-link") }

// upgradeCLI takes Codex away for a moment.
func (s *soak) upgradeCLI() {
	s.upgrading.Lock()
	defer s.upgrading.Unlock()
	away := s.codexLink() + ".old"
	err := os.Rename(s.codexLink(), away)
	time.Sleep(2 * time.Second)
	if err := errors.Join(err, os.Rename(away, s.codexLink())); err != nil {
		s.t.Error(err)
	}
	s.count("upgrades of the CLI", 1)
}

// react makes Telegram report an edit of something that an agent was sent.
func (s *soak) react(a *soakAgent, pick int) {
	if len(a.posts) > 0 {
		a.chat.React(a.posts[pick%len(a.posts)])
		s.count("reactions", 1)
	}
}

// stash puts an old status file in a workspace, as git does.
func (s *soak) stash(a *soakAgent) {
	if state, _ := a.State(); !state.Known {
		return // there is no earlier one yet
	}
	s.write(a.Name+"/.claude/state/session-status.json", `{"session_id":"00000000-0000-4000-8000-000000000000","state":"idle"}`)
	s.count("old status files", 1)
}

// topUp has the owner end the wait of an agent that a usage limit or a budget holds.
func (s *soak) topUp() {
	for _, a := range s.agents {
		backlog, _ := bridge.ReadBacklog(a.Agent)
		switch {
		case time.Since(s.resumed) < 3*time.Second:
		case strings.Contains(backlog.Held, "Usage limit"):
			s.resumed = time.Now()
			a.chat.Say("/resume")
		case strings.Contains(backlog.Held, "budget"):
			s.resumed = time.Now()
			a.chat.Say("/budget allow 1000")
			s.count("holds by a budget", 1)
		}
	}
}

// countRefusals reads the marks that the stand-in leaves.
func (s *soak) countRefusals() {
	for what, mark := range map[string]string{"usage limits": "limit-*", "overloads": "busy-*"} {
		marks, _ := filepath.Glob(filepath.Join(s.home, ".codex", mark))
		s.count(what, len(marks))
	}
}
