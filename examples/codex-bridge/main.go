// Command codex-bridge puts one Codex agent on one Telegram bot.
//
//	TELEGRAM_BOT_TOKEN=… TELEGRAM_CHAT_ID=your-user-id go run ./examples/codex-bridge DIR
//
// DIR is the agent's workspace, and its queue is kept in .hermit beside that.
// The agent can do all that you can, with no sandbox, unless -role says less.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/telegram"
)

func main() {
	role := flag.String("role", string(hermit.FullAccess), "what the agent may do: full-access, impl, controller, reviewer, or empty to only read")
	model := flag.String("model", "", "the model (default Codex's own)")
	timeout := flag.Duration("turn-timeout", 30*time.Minute, "the time limit of a turn")
	flag.Parse()
	if flag.NArg() != 1 || *timeout <= 0 {
		fmt.Fprintln(os.Stderr, "usage: codex-bridge [flags] DIR, with TELEGRAM_BOT_TOKEN and TELEGRAM_CHAT_ID set")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), hermit.Role(*role), *model, *timeout); err != nil {
		fmt.Fprintln(os.Stderr, "codex-bridge:", err)
		os.Exit(1)
	}
}

func run(dir string, role hermit.Role, model string, timeout time.Duration) error {
	token, user := strings.TrimSpace(os.Getenv("TELEGRAM_BOT_TOKEN")), strings.TrimSpace(os.Getenv("TELEGRAM_CHAT_ID"))
	if err := telegram.CheckToken(token); err != nil {
		return fmt.Errorf("TELEGRAM_BOT_TOKEN: %w", err)
	}
	if user == "" || strings.Trim(user, "0123456789") != "" {
		return errors.New("set TELEGRAM_CHAT_ID to your own numeric user id: the agent hears no one else")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	log := slog.Default()
	b := &bridge.Bridge{
		Agent:   hermit.Agent{Root: hermit.Root(filepath.Dir(dir)), Name: filepath.Base(dir)},
		Host:    &codex.Host{Bin: os.Getenv("CODEX_BIN"), Log: log},
		Channel: &telegram.Bot{Token: token, APIURL: os.Getenv("TELEGRAM_API_URL"), Log: log},
		Allow:   []string{user},
		Role:    role, Model: model, Timeout: timeout, Log: log,
	}
	log.Info("serving", "workspace", dir, "role", cmp.Or(string(role), "restricted"))
	return b.Run(ctx)
}
