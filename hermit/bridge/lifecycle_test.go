package bridge

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func (r *rig) writeScript(name, text string) {
	hermittest.Program(r.t, "sh")
	path := filepath.Join(r.Agent.Dir(), "scripts", "hooks", name)
	r.is.NoErr(os.MkdirAll(filepath.Dir(path), 0o755))
	r.is.NoErr(os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755))
}

func TestLifecycleFuncs(t *testing.T) {
	bubble(t, func(r *rig) {
		var order []string
		r.Boot = func(ctx context.Context) error {
			<-ctx.Done()
			order = append(order, "boot")
			return ctx.Err()
		}
		r.PreRun = func(_ context.Context, turn Turn) error {
			if order = append(order, turn.Prompt); turn.Prompt == "forbidden" {
				return errors.New("not on Sundays")
			}
			return nil
		}
		r.PostRun = func(_ context.Context, turn Turn) (string, error) { return turn.Reply + " in " + turn.Session, nil }
		r.start()
		r.has(r.talk("forbidden").Text, "pre-run", "not on Sundays")
		r.is.Equal(r.talk("fine").Text, "echo: fine in "+r.state().Session)
		r.is.Equal(order, []string{"boot", "forbidden", "fine"})
		r.is.Equal(r.prompts(), []string{"fine"})
	})
}

// The tests that run scripts are not parallel: a fork while another test has a
// script open for writing makes that one fail with "text file busy".
func TestLifecycleScripts(t *testing.T) {
	r := newRig(t)
	r.Env = []string{"MARK=m"}
	r.writeScript("boot.sh", "sleep 1000 >/dev/null 2>&1 & echo $! >job; exit 1")
	r.writeScript("pre-run.sh", `case $CODEX_PROMPT in no*) echo "closed for $CODEX_CHAT_ID" >&2; exit 3; esac`)
	r.writeScript("post-run.sh", `case $CODEX_PROMPT in quiet) ;; fail) echo junk; exit 1;; *) printf '%s %s %s' "$MARK" "$CODEX_THREAD_ID" "$CODEX_REPLY"; esac`)
	r.start()
	r.has(r.talk("no").Text, "cancelled by pre-run", "exit status 3", "closed for 7")
	r.is.Equal(r.talk("quiet").Text, "echo: quiet")
	r.is.Equal(r.talk("fail").Text, "echo: fail")
	stamp := "m " + r.state().Session + " echo: "
	r.is.Equal(r.talk("$(exit 1) \x00`x`").Text, stamp+"$(exit 1) `x`")
	huge := strings.Repeat("長", 300_000)
	r.is.True(r.talk(huge).Text == stamp+huge)
	r.writeScript("post-run.sh", `cat "$CODEX_PROMPT_FILE" "$CODEX_REPLY_FILE" | wc -c | tr -d ' '`)
	r.is.Equal(r.talk(huge).Text, "1800006")

	data, err := r.Agent.ReadFile("job")
	r.is.NoErr(err)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	job, err := hermit.FindProcess(pid)
	r.is.NoErr(err) // what boot.sh started lives as long as the bridge
	r.stop()
	r.is.True(!job.Alive())
}

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	r := newRig(t)
	r.writeScript("pre-run.sh", "")
	r.start()
	for text, want := range map[string]string{"#!/bin/sh\r\nexit 0\r\n": "CRLF", "\ufeff#!/bin/sh\n": "byte order mark", "exit 0\n": "#!"} {
		r.is.NoErr(os.WriteFile(filepath.Join(r.Agent.Dir(), "scripts/hooks/pre-run.sh"), []byte(text), 0o755))
		r.has(r.talk("x").Text, want)
	}
}

func TestSandboxedAgentRunsNoScript(t *testing.T) {
	r := newRig(t)
	r.Agent.Sandboxed = true
	for _, name := range []string{"boot.sh", "pre-run.sh", "post-run.sh"} {
		r.writeScript(name, "touch ran")
	}
	r.start()
	r.talk("x")
	_, err := r.Agent.ReadFile("ran")
	r.is.True(errors.Is(err, os.ErrNotExist))
}

func TestARestrictedAgentCannotChooseItsSession(t *testing.T) {
	r := newRig(t)
	r.Role = hermit.Impl
	r.is.NoErr(r.Agent.UpdateStatus(func(s *hermit.Status) { s.Session = "another agent's" }))
	r.host.OnOpen = func(spec hermit.Spec) error {
		if spec.Resume != "" || !spec.Agent.Sandboxed {
			return errors.New("the workspace was trusted")
		}
		return nil
	}
	r.start()
	r.is.Equal(r.talk("x").Text, "echo: x")
}

func TestStopEndsAHangingScript(t *testing.T) {
	r := newRig(t)
	r.writeScript("pre-run.sh", "touch began; sleep 1000")
	r.start()
	id := r.send("x")
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, err := r.Agent.ReadFile("began"); err == nil {
			break
		}
	}
	r.talk("/stop")
	r.is.Equal(r.answer(id).Kind, hermit.Failure)
}

func TestLifecycleFuncsHaveThirtySeconds(t *testing.T) {
	bubble(t, func(r *rig) {
		r.PreRun = func(ctx context.Context, _ Turn) error {
			<-ctx.Done()
			return ctx.Err()
		}
		r.start()
		began := time.Now()
		r.has(r.talk("x").Text, "cancelled by pre-run")
		r.is.Equal(time.Since(began), 30*time.Second)
	})
}

func TestScriptsThatHangAreEnded(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{"boot.sh": "the answer", "pre-run.sh": "pre-run.sh took over 2s", "post-run.sh": "the answer"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.shortHookLimit = 2 * time.Second
			r.writeScript(script, "echo replaced; sleep 1000 & echo $! >pid; wait")
			r.start()
			r.has(r.talk(hermittest.Script(step{Text: "the answer"})).Text, want)
			text, err := r.Agent.ReadFile("pid")
			r.is.NoErr(err)
			pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
			r.is.NoErr(err)
			child, err := hermit.FindProcess(pid)
			r.is.True(err != nil || !child.Alive())
		})
	}
}

func TestTranscriber(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Transcriber = []string{hermittest.Program(t, "grep"), "spoken"}
	r.start()
	r.has(r.answer(r.deliver(hermit.Message{Files: r.file(hermit.Voice, "", []byte("spoken words"))})).Text, "voice.ogg]\n[Transcript]\nspoken words")
	r.has(r.answer(r.deliver(hermit.Message{Files: r.file(hermit.Voice, "", []byte("noise"))})).Text, "voice.ogg]")
	r.is.Equal(len(r.saying("transcriber failed")), 1)
}

func TestAKilledCLIsMessageIsSetAside(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sh := hermittest.Program(t, "sh")
	r.host.OnTurn = func(_ context.Context, c call) (hermit.Result, error) {
		return hermit.Result{}, exec.Command(sh, "-c", c.Prompt.Text).Run()
	}
	r.start()
	r.is.Equal(r.talk("exit 1").Text, "The turn failed: exit status 1")
	r.has(r.talk("kill -9 $$").Text, "signal: killed", "set aside")
	_, setAside, _ := r.backlog()
	r.is.Equal(setAside, 1)
	r.is.Equal(len(r.host.Calls()), 2)
}
