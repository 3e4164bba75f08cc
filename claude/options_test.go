package claude_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// ownFilesHave reports whether a file that was written for the CLI holds text.
func (r *rig) ownFilesHave(text string) bool {
	paths, err := filepath.Glob(r.agent.Private("claude", "hermitkit-*"))
	r.is.NoErr(err)
	r.is.True(len(paths) > 0) // there are always the settings
	return slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(r.read(path), text) })
}

func TestInstructionsAndEffortHoldAndChangeOnResume(t *testing.T) {
	r := newRig(t)
	r.write("CLAUDE.md", "the persona")
	r.write(filepath.Join(r.home, ".claude/settings.json"), `{"env":{"CLAUDE_CODE_EFFORT_LEVEL":"high"}}`)
	r.host.Env = append(r.host.Env, "CLAUDE_CODE_EFFORT_LEVEL=high")
	r.host.Args = []string{"--append-system-prompt", "Be brief.", "--effort", "high"}
	spec := r.spec()
	spec.Role = hermit.Impl
	spec.Effort = hermit.LowEffort
	spec.Instructions = "--first ${HOME} $(id) @CLAUDE.md 'é\"\n" + strings.Repeat("more than an argument holds ", 6000) + "end"
	spec.MCP = []hermit.MCPServer{r.mcpServer("kit", true, 0)}
	s := r.open(spec)
	spec.Resume = r.say(s, "hello").Session
	r.is.True(strings.Contains(r.last().System, "Be brief.\n\n"+spec.Instructions+"\n\nYour role is impl."))
	r.is.True(strings.Contains(r.last().Body, "the persona"))
	r.is.Equal(r.last().Effort, "low")
	r.is.NoErr(s.Close())
	r.is.True(!r.ownFilesHave("--first") && !r.ownFilesHave(serverSecret))

	spec.Role = hermit.FullAccess
	spec.Effort = "max"
	spec.Instructions = "The second instructions."
	s = r.open(spec)
	r.say(s, "again")
	r.is.True(strings.Contains(r.last().System, spec.Instructions) && !strings.Contains(r.last().System, "--first"))
	r.is.Equal(r.last().Effort, "max")
	r.is.NoErr(s.Close())

	r.say(r.open(r.resuming(spec.Resume)), "and again")
	r.is.True(!strings.Contains(r.last().System, spec.Instructions) && strings.Contains(r.last().System, "Be brief."))
	r.is.Equal(r.last().Effort, "high")
}

func TestCheckRefusesAnUnknownRole(t *testing.T) {
	r := fakeRig(t, "")
	err := hermit.Check(r.host, hermit.Spec{Role: "admin"})
	r.is.True(err != nil && strings.Contains(err.Error(), `unknown role "admin"`))
}

func TestAnUnknownEffortIsRefused(t *testing.T) {
	r := fakeRig(t, "")
	spec := r.spec()
	spec.Effort = "minimal"
	r.is.True(errors.Is(hermit.Check(r.host, spec), errors.ErrUnsupported))
	_, err := r.host.Open(t.Context(), spec)
	r.is.True(errors.Is(err, errors.ErrUnsupported))
	_, err = r.host.Launch(t.Context(), spec, hermit.Prompt{})
	r.is.True(errors.Is(err, errors.ErrUnsupported))
}

func TestARoleHoldsInAFurtherFolder(t *testing.T) {
	for _, role := range []hermit.Role{hermit.Restricted, hermit.Reviewer, hermit.Impl} {
		t.Run(string(role), func(t *testing.T) {
			r := newRig(t)
			hermittest.Program(t, "git")
			note := r.write("../a [folder]/note", "inside")
			other := r.write("../other/note", "outside")
			folder := filepath.Dir(note)
			r.shell(fmt.Sprintf("cd '%s'; %s git init -q --bare ../remote; git remote add origin ../remote", folder, gitInit))
			spec := r.spec()
			spec.Role = role
			spec.Folders = []string{"../a [folder]"}
			r.run(r.open(spec),
				tool("Read", fmt.Sprintf(`{"file_path":%q}`, note)), tool("Read", fmt.Sprintf(`{"file_path":%q}`, other)),
				tool("Write", fmt.Sprintf(`{"file_path":%q,"content":"x"}`, folder+"/by-tool")), step{Shell: "echo x >'" + folder + "/by-shell'"},
				step{Shell: "git -C '" + folder + "' push origin main"}, step{Shell: "cd '" + folder + "' && git push origin main"})
			r.is.True(strings.Contains(r.last().System, "a [folder]"))
			r.is.True(strings.Contains(r.last().ToolResults[0], "inside"))
			r.is.Equal(strings.Contains(r.last().ToolResults[1], "1\toutside"), role != hermit.Restricted)
			r.is.Equal(r.exists(folder+"/by-tool"), role == hermit.Impl)
			r.is.Equal(r.exists(folder+"/by-shell"), role == hermit.Impl)
			r.is.Equal(r.shell("git ls-remote ../remote"), "")
		})
	}
}

func (r *rig) forking(id string) hermit.Spec {
	spec := r.resuming(id)
	spec.Fork = true
	return spec
}

func (r *rig) transcriptOf(id string) string { return r.stored(r.agent.Dir(), id+".jsonl") }

func TestAForkGoesItsOwnWay(t *testing.T) {
	r := newRig(t)
	original := r.open(r.spec())
	first := r.say(original, "shared")

	fork := r.open(r.forking(first.Session))
	forked := r.say(fork, "in the fork")
	r.is.True(forked.Session != first.Session)
	r.is.Equal(forked.Usage, first.Usage) // of its own turn alone
	r.is.True(r.host.Kept(r.agent, first.Session) && r.host.Kept(r.agent, forked.Session))
	ledger, err := r.agent.Ledger()
	r.is.NoErr(err)
	r.is.Equal(len(ledger), 2)
	r.is.Equal(ledger[1].Session, forked.Session)

	r.is.NoErr(r.agent.SetSession(forked.Session))
	r.say(original, "in the original")
	r.is.Equal(r.last().Prompts, []string{"shared", "in the original"})
	r.is.NoErr(original.Close())
	before := r.read(r.transcriptOf(first.Session))
	r.is.True(strings.Contains(before, "shared") && !strings.Contains(before, "in the fork"))
	r.is.True(r.host.Kept(r.agent, forked.Session)) // it is the active one now

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = fork.Turn(ended, hermit.Prompt{Text: "never sent"}) // this ends the process
	r.is.True(errors.Is(err, context.Canceled))
	r.is.Equal(r.say(fork, "after a restart").Session, forked.Session)
	r.is.Equal(r.last().Prompts, []string{"shared", "in the fork", "after a restart"})
	r.is.Equal(r.read(r.transcriptOf(first.Session)), before)

	_, err = r.host.Open(t.Context(), r.forking(someID))
	r.is.True(errors.Is(err, hermit.ErrSessionLost))
	_, err = r.host.Launch(t.Context(), r.forking(someID), hermit.Prompt{})
	r.is.True(errors.Is(err, hermit.ErrSessionLost))
}

func TestAForkThatIsCancelledAsItBeginsKeepsItsHistory(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	spec := r.forking(r.say(s, "shared").Session)
	r.is.NoErr(s.Close())
	before := r.read(r.transcriptOf(spec.Resume))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	spec.OnEvent = func(e hermit.Event) {
		if e.Kind == hermit.EventSession {
			cancel()
		}
	}
	fork := r.open(spec)
	cut, err := fork.Turn(ctx, hermit.Prompt{Text: hermittest.Script(step{Hang: true})})
	r.is.True(errors.Is(err, context.Canceled))
	r.is.Equal(r.say(fork, "go on").Session, cut.Session)
	r.is.Equal(r.last().Prompts[0], "shared")
	r.is.Equal(r.read(r.transcriptOf(spec.Resume)), before)
}

func TestATerminalHonoursTheOptions(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	spec := r.forking(r.say(s, "shared").Session)
	r.is.NoErr(s.Close())
	before := r.read(r.transcriptOf(spec.Resume))
	note := r.write("../further/note", "inside")
	spec.Role = hermit.Restricted
	spec.Instructions = "Rhyme everything."
	spec.Effort = hermit.LowEffort
	spec.Folders = []string{filepath.Dir(note)}
	spec.MCP = []hermit.MCPServer{r.mcpServer("kit", true, 0)}
	l := r.launch(spec, hermittest.Script(tool("Read", fmt.Sprintf(`{"file_path":%q}`, note)), tool("mcp__kit__ping", `{}`)))
	r.is.True(!strings.Contains(strings.Join(l.Argv, " "), "Rhyme"))
	r.pane(l).awaitRequests(4)
	last := r.last()
	r.is.True(last.Session == l.Session && l.Session != spec.Resume)
	r.is.Equal(last.Prompts[0], "shared")
	r.is.Equal(last.Effort, "low")
	r.is.True(strings.Contains(last.System, spec.Instructions) && !r.ownFilesHave(spec.Instructions))
	r.is.True(strings.Contains(last.ToolResults[0], "inside") && strings.HasPrefix(last.ToolResults[1], "pong"))
	r.is.Equal(r.read(r.transcriptOf(spec.Resume)), before)

	shown := strings.Join(l.Argv[slices.Index(l.Argv, "--permission-mode")-1:], " ") // once the shells have gone
	again, err := r.host.Relaunch(t.Context(), r.resuming(spec.Resume), shown)
	r.is.NoErr(err)
	r.is.True(!slices.Contains(again.Argv, "--append-system-prompt-file") && !slices.Contains(again.Argv, "--fork-session"))
}

func TestTimeoutBoundsATurn(t *testing.T) {
	r := newRig(t)
	r.host.Timeout = 300 * time.Millisecond
	_, err := r.open(r.spec()).Turn(t.Context(), hermit.Prompt{Text: hermittest.Script(step{Hang: true})})
	r.is.True(errors.Is(err, hermit.ErrTimeout))
}

func TestMessages(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("many words ", 10000) + "end"
	r.server.Script(step{Text: "Looking.", Shell: "true"}, step{Text: long})
	s := r.open(r.spec())
	r.say(s, "first "+long)
	_, err := r.try(s, hermit.Prompt{Compact: true})
	r.is.NoErr(err)
	r.server.Script(claudetest.Subagent(step{Text: "The helper's words."}))
	result, err := r.try(s, hermit.Prompt{Text: "/second", Await: true})
	r.is.NoErr(err)
	r.is.NoErr(s.Close())
	path := r.transcriptOf(result.Session)
	r.is.NoErr(os.WriteFile(path, []byte(r.read(path)+`{"type":"user","message":{"content":"torn`), 0o600))

	var got []string
	for e, err := range r.host.Messages(t.Context(), r.agent.Dir(), result.Session) {
		r.is.NoErr(err)
		r.is.True(!e.Time.IsZero())
		got = append(got, string(e.Kind)+": "+strings.ReplaceAll(e.Text, long, "LONG"))
	}
	// The sub-agent's report may get an "ok" of its own.
	r.is.Equal(slices.Compact(got), []string{"prompt: first LONG", "text: Looking.", "tool: Bash true", "text: LONG", "prompt: /second", "tool: Agent Help out", "text: ok"})

	// failure reads as far as the first error.
	failure := func(ctx context.Context, id string, each func()) error {
		for _, err := range r.host.Messages(ctx, r.agent.Dir(), id) {
			if err != nil {
				return err
			}
			each()
		}
		return nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.is.True(errors.Is(failure(ctx, someID, cancel), hermit.ErrSessionLost))
	r.is.True(errors.Is(failure(ctx, result.Session, cancel), context.Canceled))
	for range r.host.Messages(t.Context(), r.agent.Dir(), result.Session) {
		break // the runtime panics if it is called again
	}
}
