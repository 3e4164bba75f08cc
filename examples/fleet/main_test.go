//go:build unix

package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_FLEET") != "" {
		main()
		return
	}
	m.Run()
}

func TestPairsAnswersAndChecksEachTurn(t *testing.T) {
	is := is.New(t)
	model, home, env := claudetest.Start(t)
	server := telegramtest.NewServer()
	defer server.Close()
	bot, root := server.NewBot("fleet_bot"), filepath.Join(home, "agents")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()

	cmd := exec.CommandContext(ctx, os.Args[0], root)
	cmd.Env = append(env, "RUN_FLEET=1", "TELEGRAM_API_URL="+server.URL, "TELEGRAM_BOT_TOKEN="+bot.Token)
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	is.NoErr(err)
	is.NoErr(cmd.Start())
	invitation, err := bufio.NewReader(out).ReadString('\n')
	is.NoErr(err)
	_, code, _ := strings.Cut(strings.TrimSpace(invitation), "?start=")

	chat := bot.Direct(telegramtest.User{ID: 42, Name: "Owner"})
	for _, turn := range []struct{ say, want string }{
		{"/start " + code, "you are now the owner"},
		{"/where", filepath.Join(root, "reader")},
		{"-----BEGIN PRIVATE KEY-----", "looks like a private key"},
		{hermittest.Script(hermittest.Step{Text: "a grey heron"}), "a grey heron"},
	} {
		chat.Say(turn.say)
		_, err := chat.WaitText(ctx, turn.want)
		is.NoErr(err)
	}
	for _, request := range model.Requests() {
		is.True(!strings.Contains(request.Body, "PRIVATE KEY"))
	}
	is.NoErr(cmd.Process.Signal(os.Interrupt))
	is.NoErr(cmd.Wait())
}
