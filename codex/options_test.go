package codex_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// configure puts a top-level setting in the user's config.toml.
func (r *rig) configure(setting string) {
	path := filepath.Join(r.home, ".codex", "config.toml")
	old, err := os.ReadFile(path)
	r.NoErr(err)
	r.NoErr(os.WriteFile(path, append([]byte(setting+"\n"), old...), 0o600))
}

func (r *rig) effort(req codextest.Request) string {
	var body struct{ Reasoning struct{ Effort string } }
	r.NoErr(json.Unmarshal([]byte(req.Body), &body))
	return body.Reasoning.Effort
}

func (r *rig) rollout(id string) string {
	found, err := r.host.Inspect(r.t.Context(), "", id)
	r.NoErr(err)
	return found.Paths[0]
}

func TestInstructionsAreAddedAndCanChange(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.configure(`developer_instructions = "users-own"`)
		r.NoErr(os.WriteFile(filepath.Join(r.agent.Dir(), "AGENTS.md"), []byte("likes-tea"), 0o600))
		first := "speak-french \"'''\\ \x7f\x1b\r\n é $(x) " + strings.Repeat("long ", 40_000) + "end"
		spec := hermit.Spec{Role: hermit.Impl, Instructions: first}
		turn := func(instructions string) string {
			spec.Instructions = instructions
			result := r.once(spec)
			r.Equal(result.Warnings, nil)
			spec.Resume = result.Session
			return r.lastRequest().System
		}
		system := turn(first)
		for _, part := range []string{first, "users-own", "likes-tea", "Your role in this session is impl"} {
			r.Equal(strings.Count(system, part), 1)
		}
		spec.Resume = ""
		turn("speak-french")
		r.Equal(strings.Count(turn("speak-french"), "speak-french"), 1)
		r.True(strings.Contains(turn("speak-welsh"), "replace any earlier session_instructions.\n\nspeak-welsh"))
		spec.Fork = true
		r.Equal(strings.Count(turn("speak-welsh"), "speak-welsh"), 1)
		r.Equal(strings.Count(turn(""), "no longer apply"), 1)
		spec.Fork = false
		r.Equal(strings.Count(turn(""), "no longer apply"), 1)
		r.True(strings.HasPrefix(r.lastRequest().Prompt, "go "))
	})
}

func TestInstructionsOutlastACompactionWithinATurn(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		id := r.once(hermit.Spec{Instructions: "speak-french"}).Session
		r.model.Script(step{Shell: "true", Usage: hermit.Usage{Input: 900_000}})
		spec := hermit.Spec{Resume: id, Instructions: "speak-welsh"}
		s := r.open(spec)
		_, err := s.Turn(t.Context(), hermit.Prompt{Text: "go"})
		r.NoErr(errors.Join(err, s.Close()))
		got := r.lastRequest()
		r.True(strings.Contains(got.Body, "A summary."))
		r.True(strings.Count(got.Body, "speak-welsh") == 1 && !strings.Contains(got.Body, "speak-french"))
		spec.Instructions = ""
		r.once(spec)
		r.True(strings.Contains(r.lastRequest().System, "no longer apply"))
	})
}

func TestInstructionsChangeAfterACompaction(t *testing.T) {
	r := newServerRig(t)
	s := r.open(hermit.Spec{Instructions: "speak-french"})
	id := r.play(s).Session
	_, err := s.Turn(t.Context(), hermit.Prompt{Compact: true})
	r.NoErr(errors.Join(err, s.Close()))
	r.once(hermit.Spec{Resume: id, Instructions: "speak-french"})
	r.Equal(strings.Count(r.lastRequest().System, "speak-french"), 1)
	r.once(hermit.Spec{Resume: id, Instructions: "speak-welsh"})
	_, later, _ := strings.Cut(r.lastRequest().System, "speak-french")
	r.Equal(strings.Count(later, "speak-welsh"), 1)
}

func TestAProjectsInstructionsNeverReplaceOursInSilence(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.sh(`mkdir hermits/asst/.codex; echo 'developer_instructions = "projects-own"' > hermits/asst/.codex/config.toml`)
		r.configure(fmt.Sprintf(`projects = {%q = {trust_level = "trusted"}}`, r.agent.Dir()))
		_, err := r.try(r.open(hermit.Spec{Instructions: "speak-welsh"}))
		if r.host.Protocol == codex.Exec {
			r.True(errors.Is(err, errors.ErrUnsupported) && strings.Contains(err.Error(), "use the protocol app-server"))
			return
		}
		r.NoErr(err)
		system := r.lastRequest().System
		r.True(strings.Contains(system, "projects-own") && strings.Contains(system, "speak-welsh"))
	})
}

func TestEffortAndArgsReachTheModel(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		id := ""
		turn := func(effort hermit.Effort) string {
			result := r.once(hermit.Spec{Resume: id, Effort: effort})
			r.Equal(result.Warnings, nil)
			id = result.Session
			return r.effort(r.lastRequest())
		}
		usual := turn("")
		r.Equal(turn("xhigh"), "xhigh")
		r.Equal(turn(""), usual)
		r.True(strings.Contains(r.lastRequest().Body, "image_gen"))

		r.host.Args = []string{"-c", "model_reasoning_effort=high", "--disable", "image_generation", "--strict-config"}
		r.Equal(turn(""), "high")
		id = ""
		r.Equal(turn(hermit.LowEffort), "low")
		r.True(!strings.Contains(r.lastRequest().Body, "image_gen__imagegen"))

		r.host.Args = []string{"--enable", "no_such_feature"}
		_, err := r.try(r.open(hermit.Spec{}))
		r.True(err != nil && strings.Contains(err.Error(), "no_such_feature"))
	})
}

func TestCheckRefusesWhatCodexWouldNotHonour(t *testing.T) {
	is := is.New(t)
	is.True(errors.Is(hermit.Check(&codex.Host{}, hermit.Spec{Effort: "hihg"}), errors.ErrUnsupported))
	is.True(hermit.Check(&codex.Host{}, hermit.Spec{Role: "admin"}) != nil)
	is.NoErr(hermit.Check(&codex.Host{}, hermit.Spec{Effort: "max", Instructions: "x", Fork: true, Folders: []string{"x"}}))
	for args, cause := range map[string]string{
		"--profile x":          "--profile",
		"-sdanger-full-access": "has -s,",
		"--dangerously-bypass-approvals-and-sandbox": "--dangerously",
		"secret":                                 "Args[0]",
		"-c":                                     "no value",
		"-c secret":                              "key=value",
		"-c sandbox_mode=secret":                 "sandbox_mode",
		"-c=approval_policy=secret":              "approval_policy",
		"-cagents.enabled=true":                  "agents.enabled",
		"--config=mcp_servers.a.url=secret":      "mcp_servers.a.url",
		"--enable multi_agent_v2":                "multi_agent_v2",
		"-c features={multi_agent_v2=true}":      "sets features,",
		"-c developer_instructions=secret":       "Spec.Instructions",
		"-c model=x -c default_permissions=mine": "default_permissions",
	} {
		host := &codex.Host{Args: strings.Fields(args)}
		spec := hermit.Spec{Role: hermit.Reviewer, Dir: t.TempDir()}
		_, openErr := host.Open(t.Context(), spec)
		_, launchErr := host.Launch(t.Context(), spec, hermit.Prompt{})
		for _, err := range []error{host.Check(spec), openErr, launchErr} {
			if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: %v", args, err)
			}
		}
	}
	is.NoErr((&codex.Host{Args: []string{"-c", "agents.enabled=false"}}).Check(hermit.Spec{Role: hermit.FullAccess}))
}

func TestFoldersAreWritableAsDirIs(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.sh("git init -q more")
		more := filepath.Join(r.home, "more")
		own := r.host.Protocol
		id := ""
		for _, c := range []struct {
			protocol   codex.Protocol
			role       hermit.Role
			folders    []string
			files, git bool
		}{
			{own, hermit.Impl, []string{more}, true, true},
			{own, hermit.Restricted, []string{more}, false, false},
			{own, hermit.Controller, []string{more, "."}, true, false},
			{codex.Exec, hermit.Controller, nil, false, false},
			{own, hermit.Impl, []string{more}, true, true},
			{own, hermit.Impl, nil, false, false},
		} {
			r.host.Protocol = c.protocol
			result := r.once(hermit.Spec{Role: c.role, Folders: c.folders, Resume: id}, step{Shell: "cd " + more + "; touch made .git/made ../made"})
			r.Equal(result.Warnings, nil) // and so no falling back
			id = result.Session
			r.Equal(os.Remove(filepath.Join(more, "made")) == nil, c.files)
			r.Equal(os.Remove(filepath.Join(more, ".git", "made")) == nil, c.git)
			r.True(!exists(r.home, "made"))
		}
	})
}

func TestAForkIsMadeOnceAndLeavesTheOriginal(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		original := r.open(hermit.Spec{Role: hermit.Impl}) // stays open
		id := r.play(original, step{Text: "inherited-answer", Usage: hermit.Usage{Input: 5000, Output: 50}}).Session
		before, err := os.ReadFile(r.rollout(id))
		r.NoErr(err)

		r.host.Idle = time.Nanosecond
		fork := r.open(hermit.Spec{Resume: id, Fork: true})
		used := hermit.Usage{Input: 7000, Output: 70}
		first := r.play(fork, step{Usage: used})
		r.True(first.Session != id && first.Warnings == nil)
		r.Equal(first.Usage, used)
		got := r.lastRequest()
		r.True(strings.Contains(got.Body, "inherited-answer") && got.Sandbox == "read-only")
		r.True(strings.HasPrefix(got.Prompt, "Your role in this session is no longer"))

		ctx, cancel := context.WithCancel(t.Context())
		asked := len(r.model.Requests())
		go func() {
			defer cancel()
			r.eventually("the model is asked", func() bool { return len(r.model.Requests()) > asked })
		}()
		_, err = fork.Turn(ctx, hermit.Prompt{Text: hermittest.Script(step{Hang: true})})
		r.True(errors.Is(err, context.Canceled))
		r.Equal(r.play(fork).Session, first.Session)

		ledger, err := r.agent.Ledger()
		r.NoErr(err)
		r.True(len(ledger) == 2 && ledger[1].Session == first.Session)
		stored, err := r.host.Transcripts(t.Context(), r.agent.Dir())
		r.NoErr(err)
		r.Equal(len(stored), 2)
		after, err := os.ReadFile(r.rollout(id))
		r.NoErr(err)
		r.True(slices.Equal(before, after))
		r.play(original)
		r.Equal(len(r.lastRequest().Prompts), 2)
		r.True(!strings.Contains(r.sh("cat .codex/config.toml"), "trust_level"))

		_, err = r.try(r.open(hermit.Spec{Resume: "01a2c566-5e30-7961-b3d3-d89e77d41c39", Fork: true}))
		r.True(errors.Is(err, hermit.ErrSessionLost))
	})
}

func TestTheTerminalHonoursTheOptions(t *testing.T) {
	t.Parallel()
	for _, start := range []string{"new", "queued", "fork"} {
		t.Run(start, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.sh("mkdir more")
			r.configure(`developer_instructions = "users-own"`)
			r.host.Args = []string{"-c", "model=gpt-6-sol", "--strict-config"}
			server := r.serveTool("kit", "made-up", func() {})
			server.Trusted = true
			spec := hermit.Spec{Role: hermit.Impl, Instructions: "speak-french"}
			text := "go "
			switch start {
			case "queued":
				text = "!go "
			case "fork":
				spec.Resume = r.once(spec).Session
				spec.Fork = true
			}
			spec.Instructions = "speak-welsh"
			spec.Effort = "xhigh"
			spec.Folders = []string{filepath.Join(r.home, "more")}
			spec.MCP = []hermit.MCPServer{server}
			got := r.launch(spec, text+hermittest.Script(step{Shell: "touch ../../more/made"}, javaScript("mcp__kit__ping({})")), 2)
			for _, part := range []string{"speak-welsh", "users-own", "Your role in this session is impl"} {
				r.Equal(strings.Count(got.System, part), 1)
			}
			r.Equal(r.effort(got), "xhigh")
			r.True(got.Model == "gpt-6-sol" && exists(r.home, "more", "made"))
			r.True(strings.Contains(got.ToolResults[1], "pong") && strings.Contains(got.Body, "Pings kit"))
			r.True(got.Session != spec.Resume && spec.Fork == (len(got.Prompts) == 2))
		})
	}
}

func TestMessagesReadAForkFromItsStart(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.agent.Project = filepath.Join(r.home, "project") // so that a persona goes with the prompt
		r.sh("mkdir project; echo likes-tea > hermits/asst/AGENTS.md")
		long := strings.Repeat("long", 50_000)
		say := func(spec hermit.Spec, text string, steps ...step) string {
			r.model.Script(steps...)
			s := r.open(spec)
			result, err := s.Turn(t.Context(), hermit.Prompt{Text: text})
			r.NoErr(errors.Join(err, s.Close()))
			return result.Session
		}
		original := say(hermit.Spec{Role: hermit.Impl}, "one", step{Text: "looking", Shell: "true"}, step{Text: long})
		fork := say(hermit.Spec{Resume: original, Fork: true, Instructions: "speak-welsh"}, "two")
		say(hermit.Spec{Resume: original}, "only in the original")
		id := say(hermit.Spec{Resume: fork, Fork: true}, long)
		r.sh(`printf '{"timestamp":"20' >> ` + r.rollout(id))

		read := func(id string) (steps []string, last error) {
			for entry, err := range r.host.Messages(t.Context(), "", id) {
				if last = err; err == nil {
					steps = append(steps, string(entry.Kind)+" "+strings.ReplaceAll(entry.Text, long, "LONG"))
				}
			}
			return steps, last
		}
		steps, err := read(id)
		r.NoErr(err)
		r.Equal(steps, []string{"prompt one", "text looking", "tool exec true", "text LONG", "prompt two", "text ok", "prompt LONG", "text ok"})
		for entry := range r.host.Messages(t.Context(), "", id) {
			r.True(entry.Text == "one" && !entry.Time.IsZero())
			break
		}
		followed, err := r.host.Follow(t.Context(), hermit.Spec{Resume: id}, 20)
		r.NoErr(err)
		r.Equal(len(followed.Entries), len(steps))

		for session, needed := range map[string]bool{original: true, fork: true, id: false} {
			inUse, err := r.host.InUse(t.Context(), session)
			r.NoErr(err)
			r.Equal(inUse, needed)
		}
		r.NoErr(os.Remove(r.rollout(original)))
		for _, lost := range []string{original, id} {
			_, err = read(lost)
			r.True(errors.Is(err, hermit.ErrSessionLost))
		}
		_, err = r.try(r.open(hermit.Spec{Resume: fork}))
		r.True(errors.Is(err, hermit.ErrSessionLost))
	})
}
