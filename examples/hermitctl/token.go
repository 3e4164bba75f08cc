package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/hermit/workspace"
	"github.com/hermitkit/hermitkit/telegram"
)

func tokenCommand(a *app) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "token [NAME]",
		Short: "Set or replace an agent's bot token, or the fleet's, from standard input",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			var name, token string
			if len(args) > 0 {
				if name = args[0]; strings.Contains(name, ":") {
					return wrongCall("give the token on standard input: other programs can read an argument")
				}
				if _, err := config.Member(name); err != nil {
					return err
				}
			}
			result := "has no bot of its own now"
			if !remove {
				if token, err = readToken(cmd.Context()); err != nil {
					return err
				}
				bot, err := a.botName(cmd.Context(), token)
				if err != nil {
					return err
				}
				result = "has the bot @" + bot + " now"
			}
			if err := workspace.SetToken(config, name, token); err != nil {
				return err
			}
			_ = reload(cmd.Context(), config.Root)
			fmt.Printf("%s %s.\n", cmp.Or(name, "The fleet"), result)
			return nil
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "take the bot away")
	return cmd
}

func readToken(ctx context.Context) (string, error) {
	token, err := readSecret(ctx, "Bot token, from @BotFather (not shown): ")
	if err == nil && token == "" {
		err = errors.New("there is no token on standard input: pipe one in, or use --remove to take the bot away")
	}
	return token, err
}

// readSecret reads standard input, which a terminal does not show.
func readSecret(ctx context.Context, prompt string) (token string, err error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		err = onTerminal(func(t *term.Terminal) error {
			token, err = t.ReadPassword(prompt)
			return err
		})
	} else {
		var data []byte
		done := make(chan error, 1)
		go func() { // a signal does not interrupt a read
			var err error
			data, err = io.ReadAll(io.LimitReader(os.Stdin, 64<<10))
			done <- err
		}()
		select {
		case err = <-done:
			token = string(data)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")), err
}

// botName asks Telegram whose token this is.
func (a *app) botName(ctx context.Context, token string) (string, error) {
	if err := telegram.CheckToken(token); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	me, err := a.bot(token).Me(ctx)
	if err != nil {
		return "", fmt.Errorf("check the token with Telegram: %w", err)
	}
	return me.Username, nil
}

// onTerminal lends the terminal to talk, with line editing. Ctrl-C and Ctrl-D
// end a read.
func onTerminal(talk func(*term.Terminal) error) error {
	fd := int(os.Stdin.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(fd, before) }()
	t := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "")
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = t.SetSize(width, height)
	}
	if err = talk(t); errors.Is(err, io.EOF) {
		fmt.Fprint(os.Stderr, "\r\n")
		return errors.New("cancelled, and nothing was changed")
	}
	return err
}
