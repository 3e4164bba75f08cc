//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// A soakProcess is one that the fleet started for an agent, or a descendant.
type soakProcess struct {
	hermit.Process
	parent int
	line   string
}

// agentProcesses finds them by this world's root in their environment, without
// the records by which the fleet does. It also looks there for tokens.
func (s *soak) agentProcesses() (found []soakProcess) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, _ := strconv.Atoi(e.Name())
		read := func(name string) string {
			data, _ := os.ReadFile(filepath.Join("/proc", e.Name(), name))
			return string(data)
		}
		if pid == 0 || !strings.Contains(read("environ"), "HERMIT_ROOT="+s.root+"\x00") {
			continue
		}
		p, err := hermit.FindProcess(pid)
		environ := read("environ")
		_, after, _ := strings.Cut(read("status"), "PPid:")
		parent := 0
		if _, _ = fmt.Sscan(after, &parent); err != nil || !strings.Contains(environ, "HERMIT_ROOT="+s.root+"\x00") {
			continue
		}
		line := strings.ReplaceAll(read("cmdline"), "\x00", " ")
		s.noToken("the environment or arguments of "+line, environ+line)
		found = append(found, soakProcess{p, parent, line})
	}
	return found
}

// kill sends SIGKILL to the process alone, as the kernel does when memory is short.
func (p soakProcess) kill() bool {
	handle, err := os.FindProcess(p.PID) // a pidfd, so the pid cannot be reused after the check
	if err != nil {
		return false
	}
	defer func() { _ = handle.Release() }()
	return p.Alive() && handle.Kill() == nil
}

// rest waits until the bots have nothing pending, and hibernates every agent.
func (s *soak) rest() {
	for _, bot := range s.bots {
		is.New(s.t).NoErr(bot.WaitAcked(s.waiting()))
	}
	for _, a := range s.agents {
		s.eventually(a.Name+" has an empty queue and hibernates", func() bool {
			queue, _ := filepath.Glob(a.Private("queue", "[0-9]*"))
			state, _ := a.State()
			return len(queue) == 0 && (state.Phase == hermit.Hibernated || s.tool("hibernate", a.Name).code == 0)
		})
	}
}

// A footprint counts what a fleet holds, by kind.
type footprint map[string]int

var goroutineCreator = regexp.MustCompile(`(?m)^created by (\S+)`)

// atRest measures the fleet with all asleep. The goroutines come from the dump
// that SIGQUIT causes, so the fleet is gone afterwards.
func (s *soak) atRest() footprint {
	s.rest()
	s.eventually("no process of an agent is left", func() bool { return len(s.agentProcesses()) == 0 })
	for _, bot := range s.bots {
		is.New(s.t).NoErr(bot.WaitPolling(s.waiting()))
	}
	time.Sleep(3 * time.Second) // the bridge's short timers end unseen

	held := footprint{}
	pid := strconv.Itoa(s.fleet.cmd.Process.Pid)
	links, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	for _, link := range links {
		target, _ := os.Readlink(link)
		if strings.HasPrefix(target, "/") {
			target = "file"
		}
		held["descriptor "+strings.TrimRight(target, ":[]0123456789")]++
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // zombies too, which have no environment
		held["child"] += len(bytes.Fields(children))
	}
	is.New(s.t).NoErr(s.fleet.cmd.Process.Signal(syscall.SIGQUIT))
	<-s.fleet.done
	for _, found := range goroutineCreator.FindAllStringSubmatch(s.fleet.output(), -1) {
		if !strings.HasPrefix(found[1], "runtime.") {
			held["goroutine of "+found[1]]++
		}
	}
	return held
}

// checkLeaks compares the fleet after the soak with one that has had no message.
func (s *soak) checkLeaks(fresh, used footprint) {
	pooled := 8 * len(s.bots) // idle connections, each a socket and two goroutines
	for _, kind := range slices.Sorted(maps.Keys(used)) {
		allowed := fresh[kind]
		if kind == "descriptor socket" {
			allowed += pooled
		} else if strings.HasPrefix(kind, "goroutine of net/http.") {
			allowed += 2 * pooled
		}
		if used[kind] > allowed {
			s.t.Errorf("%s: %d at first, %d after the soak", kind, fresh[kind], used[kind])
		}
	}
	for when, held := range map[string]footprint{"before": fresh, "after": used} {
		for kind, n := range held {
			s.count(strings.Fields(kind)[0]+" count at rest, "+when, n)
		}
	}
	is := is.New(s.t)
	is.True(s.counts["goroutine count at rest, after"] >= soakAgents)  // the dump was read
	is.True(s.counts["descriptor count at rest, after"] >= soakAgents) // and so were the agents' locks
}

// checkCleanStop wants SIGTERM to leave nothing, not even a job left running.
func (s *soak) checkCleanStop() {
	s.fleet = s.up()
	s.sayTo(s.agents[0], 90007) // the stand-in leaves a job for a number that ends in 7
	s.await(0)
	is := is.New(s.t)
	is.Equal(s.fleet.stop(), 0)
	is.Equal(s.agentProcesses(), nil)
	records, _ := filepath.Glob(filepath.Join(hermit.Root(s.root).Groups(), "*.json"))
	is.Equal(records, nil)
}

func (s *soak) fleetLogs() string {
	var all strings.Builder
	logs, _ := filepath.Glob(filepath.Join(s.home, "up-*.log"))
	for _, path := range logs {
		data, _ := os.ReadFile(path)
		all.Write(data)
	}
	return all.String()
}

func (s *soak) noToken(where, text string) {
	for _, bot := range s.bots {
		if _, secret, _ := strings.Cut(bot.Token, ":"); strings.Contains(text, secret) {
			s.t.Errorf("a token is in %s", where)
		}
	}
}

// checkTokens reads what the commands printed, the chats, and every file in the
// home but the tokens' own: logs, queues, workspaces, transcripts and the bin.
func (s *soak) checkTokens() {
	s.tool("status", "--json")
	s.noToken("what a command printed", s.output.String())
	for _, a := range s.agents {
		for _, m := range a.chat.History() {
			s.noToken("the chat of "+a.Name, m.Raw)
		}
	}
	is.New(s.t).NoErr(filepath.WalkDir(s.home, func(path string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() || filepath.Dir(path) == hermit.Root(s.root).Private("tokens") {
			return err
		}
		data, err := os.ReadFile(path)
		s.noToken(path, string(data))
		s.count("files searched for tokens", 1)
		return err
	}))
}
