//go:build linux

package main

import (
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
)

// turnPartsOn adds what is off by default: the page, a cluster, a budget for all,
// and one that an agent soon uses up.
func (s *soak) turnPartsOn() {
	s.turnAPIOn()
	server := new(clustertest.Server)
	server.Start(s.t)
	server.Enrol(hermit.Root(s.root), "soak")
	s.addSettings("hermit", "\n[budget]\ndaily_tokens = 1_000_000_000\n")
	s.addSettings("agent01", "\n[budget]\ndaily_tokens = 100\n")
}

// readPage asks for what the page's screens show.
func (s *soak) readPage(a *soakAgent) {
	page := s.apiAs("")
	for _, route := range []string{"/api/needs", "/api/agents", "/api/agents/" + a.Name + "/entries", "/api/usage", "/metrics"} {
		s.noToken(route, page.call("GET "+route, nil))
	}
	s.count("visits to the page", 1)
}

func (s *soak) backUp() {
	out := s.tool("backup", filepath.Join(s.t.TempDir(), "fleet.tar.gz")) // outside the home, since it holds tokens
	if out.code != 0 {
		s.t.Errorf("backup: %s", out.stderr)
	}
	s.count("backups", 1)
}

// checkJournal wants every answer that the chat has seen.
func (s *soak) checkJournal(a *soakAgent) {
	log := s.ok("log", a.Name, "--json", "--since", "24h")
	words, _ := a.lastWords()
	for _, w := range words {
		switch {
		case w.aside:
		case strings.Contains(log, `"text":"`+w.text):
			s.count("answers found in the journal", 1)
		default:
			s.t.Errorf("the journal of %s lacks %q", a.Name, w.text)
		}
	}
}
