package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/hook"
)

func (a *app) hookCommands() []*cobra.Command {
	group := &cobra.Command{Use: "hook", Short: "Run or install Claude Code hooks"}
	for _, name := range claude.HookNames() {
		group.AddCommand(&cobra.Command{
			Use: name,
			RunE: func(cmd *cobra.Command, args []string) error {
				runHook(cmd.Context(), name, args)
				return nil
			},
		})
	}
	return []*cobra.Command{group}
}

// runHook never fails: Claude Code takes exit 2 for a refusal, and shows any other as an error.
func runHook(ctx context.Context, name string, args []string) {
	h, _ := hook.Named(name, strings.Join(args, " ")) // Run reports it
	if err := h.Run(ctx, os.Stdin, os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "hermitctl hook %s: %v\n", name, err)
	}
}
