package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// withFleet gives a command the client of the running fleet.
func (a *app) withFleet(run func(*cobra.Command, local.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		config, err := a.config()
		if err == nil {
			err = run(cmd, local.Client{Root: config.Root}, args)
		}
		if errors.Is(err, local.ErrNoFleet) {
			return fmt.Errorf("%w: start one with `hermitctl up`", err)
		}
		return err
	}
}

// textArg joins the words of a message, or for "-" reads it from stdin.
func textArg(words []string) (string, error) {
	if len(words) != 1 || words[0] != "-" {
		return strings.Join(words, " "), nil
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, hermit.MaxText+1)) // enough to be refused
	return string(text), err
}

// dashAdvice explains the usual cause of an unknown flag in a command that takes text.
func dashAdvice(_ *cobra.Command, err error) error {
	return fmt.Errorf("%w (put -- before text that starts with a dash)", err)
}

func sendCommand(a *app) *cobra.Command {
	var detach bool
	var from string
	cmd := &cobra.Command{
		Use:   "send NAME [--detach [--from WHO]] TEXT",
		Short: "Give an agent a message, and print its answer",
		Long:  "Give an agent of the running fleet a message, wait, and print its answer. With - as TEXT, read it from stdin.\nExit 1 if the turn failed.\n\nWith --detach, return once the message is stored. The answer goes to the home chat, and both the agent\nand the chat are told that a script sent it.",
		Args:  cobra.MinimumNArgs(2),
		RunE: a.withFleet(func(cmd *cobra.Command, client local.Client, args []string) error {
			text, err := textArg(args[1:])
			if err != nil {
				return err
			}
			if strings.TrimSpace(text) == "" {
				return wrongCall("the message is empty")
			}
			if detach {
				remark, err := client.Call(cmd.Context(), "send-detached", args[0], text, from)
				if remark != "" {
					fmt.Fprintln(os.Stderr, remark)
				}
				return err
			}
			if from != "" {
				return wrongCall("--from needs --detach")
			}
			stop := a.stderr.Progress("Waiting for " + args[0])
			last, err := client.Send(cmd.Context(), args[0], text, func(r hermit.Reply) {
				if r.Kind != hermit.Progress {
					chat.Print(&a.stderr, r)
				}
			})
			stop()
			if err != nil {
				return err
			}
			if last.Kind == hermit.Failure {
				chat.Print(os.Stderr, last)
				return exitError{code: 1}
			}
			chat.Print(os.Stdout, last)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "do not wait: the answer goes to the home chat")
	cmd.Flags().StringVar(&from, "from", "", "with --detach, a name for the script, such as CI")
	cmd.SetFlagErrorFunc(dashAdvice)
	return cmd
}

func chatCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "chat NAME",
		Short: "Talk to an agent in the terminal",
		Args:  cobra.ExactArgs(1),
		RunE: a.withFleet(func(cmd *cobra.Command, client local.Client, args []string) error {
			err := chat.Chat{Client: client, Agent: args[0], In: os.Stdin, Out: os.Stdout, Unattended: byAgent(client.Root)}.Run(cmd.Context())
			if errors.Is(err, chat.ErrInterrupted) {
				return nil
			}
			return err
		}),
	}
}

func notifyCommand(a *app) *cobra.Command {
	var files []string
	var home bool
	cmd := &cobra.Command{
		Use:   "notify NAME [--home] [--file F]... [TEXT]",
		Short: "Send text and files to an agent's chat",
		Long:  "Send text and files to an agent's home chat. When the agent itself calls this, in a turn that a person began\nin a chat, they go to that chat.",
		Args:  cobra.MinimumNArgs(1),
		RunE: a.withFleet(func(cmd *cobra.Command, client local.Client, args []string) error {
			text, err := textArg(args[1:])
			if err != nil {
				return err
			}
			if strings.TrimSpace(text) == "" && len(files) == 0 {
				return wrongCall("there is nothing to send: give a text or --file")
			}
			call := []string{text}
			for _, file := range files {
				path, err := filepath.Abs(file)
				if err != nil {
					return err
				}
				call = append(call, path)
			}
			op := "notify"
			if home {
				op = "notify-home"
			}
			remark, err := client.Call(cmd.Context(), op, args[0], call...)
			if remark != "" {
				fmt.Fprintln(os.Stderr, remark)
			}
			return err
		}),
	}
	cmd.Flags().StringArrayVar(&files, "file", nil, "a file to send; may be repeated")
	cmd.Flags().BoolVar(&home, "home", false, "send to the home chat, even during a turn")
	cmd.SetFlagErrorFunc(dashAdvice)
	return cmd
}
