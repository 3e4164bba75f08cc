package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// maxOldLog is the size past which up.log is begun anew at a start.
const maxOldLog = 1 << 20

// A terminalChat is the part that chats with the master if there is no bot. The
// fleet outlives the end of the input, as it must under a service manager.
type terminalChat struct {
	stderr    *console.Stderr
	stopFleet func()
}

func (terminalChat) Sections() []string { return nil }

func (t terminalChat) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	if hasBot(f.Root) {
		return nil
	}
	w.Background = append(w.Background, func(ctx context.Context) error {
		advice := "For Telegram, get a token from @BotFather and run `hermitctl token`."
		if w.Elsewhere != nil {
			advice = "If another machine of the cluster has the bot, that serves these agents too."
		}
		fmt.Fprintln(t.stderr, "There is no bot token, so the chat is here.", advice)
		if !hasPerson() {
			return nil // no one would read the welcome
		}
		err := chat.Chat{Client: local.Client{Root: f.Root}, Agent: f.Master(), In: os.Stdin, Out: os.Stdout, Stderr: t.stderr}.Run(ctx)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, chat.ErrInterrupted):
			t.stopFleet()
		case err != nil:
			fmt.Fprintln(t.stderr, "The terminal chat has ended:", err)
		case console.Interactive(os.Stdout):
			fmt.Fprintln(t.stderr, "The chat is closed, and the fleet runs on until Ctrl-C.")
		}
		return nil
	})
	return nil
}

// makeRoom keeps f's own output from cutting into a chat on the screen. It comes
// before any part takes f.Log. The log's file stays open until the program ends.
func (t terminalChat) makeRoom(f *fleet.Fleet) {
	if hasBot(f.Root) || !hasPerson() || !console.Interactive(os.Stdout) {
		return
	}
	f.OnPair = func(code, link string) { fmt.Fprint(t.stderr, pairingText(code, link)) }
	if !console.Interactive(os.Stderr) {
		return
	}
	path, flags := f.Root.Private("up.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if old, err := os.Stat(path); err == nil && old.Size() > maxOldLog {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return // the chat shows the log between its messages
	}
	f.Log = slog.New(slog.NewTextHandler(file, nil))
	fmt.Fprintf(t.stderr, "The log is in %s.\n", path)
}

func hasBot(root hermit.Root) bool {
	tokens, _ := os.ReadDir(root.Private("tokens"))
	return len(tokens) > 0
}

// hasPerson reports whether anyone may be behind the standard input.
func hasPerson() bool {
	stdin, err := os.Stdin.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && !os.SameFile(stdin, null) && !console.InBackground(os.Stdin)
}
