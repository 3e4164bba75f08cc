package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_CODEX_BRIDGE") != "" {
		main()
		return
	}
	m.Run()
}

func TestKilledMidTurn(t *testing.T) {
	is := is.New(t)
	model, home, env := codextest.Start(t)
	server := telegramtest.NewServer()
	defer server.Close()
	bot := server.NewBot("asst_bot")
	chat, dir := bot.Direct(telegramtest.User{ID: 42, Name: "Owner"}), filepath.Join(home, "asst")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	self, err := os.Executable()
	is.NoErr(err)
	start := func() *exec.Cmd {
		cmd := exec.CommandContext(ctx, self, dir)
		cmd.Env = append(env, "RUN_CODEX_BRIDGE=1", "TELEGRAM_API_URL="+server.URL, "TELEGRAM_BOT_TOKEN="+bot.Token, "TELEGRAM_CHAT_ID=42")
		cmd.Stderr = t.Output()
		is.NoErr(cmd.Start())
		return cmd
	}

	model.Script(hermittest.Step{Text: "noted"}, hermittest.Step{Shell: "(setsid sleep 600 & echo $! >job); sleep 600"}, hermittest.Step{Hang: true})
	chat.Say("the word is heron") // while it is down
	chat.Say("work for long")
	first := start()
	var job hermit.Process
	for ; job.PID == 0; time.Sleep(20 * time.Millisecond) {
		is.NoErr(ctx.Err())
		data, _ := os.ReadFile(filepath.Join(dir, "job"))
		if pid, err := strconv.Atoi(strings.TrimSpace(string(data))); err == nil {
			job, _ = hermit.FindProcess(pid)
		}
	}
	is.NoErr(first.Process.Kill())
	_ = first.Wait()

	// Two, since the orphaned Codex may take one before it is swept.
	model.Script(hermittest.Step{Recall: true}, hermittest.Step{Recall: true})
	second := start()
	answer, err := chat.WaitText(ctx, "was interrupted")
	is.NoErr(err)
	is.True(strings.Contains(answer.Text, "the word is heron"))
	is.True(!job.Alive())
	is.NoErr(second.Process.Signal(os.Interrupt))
	is.NoErr(second.Wait())
}
