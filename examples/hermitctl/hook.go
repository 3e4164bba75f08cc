package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/hook"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

func hookCommands(a *app) []*cobra.Command {
	group := &cobra.Command{
		Use:   "hook",
		Short: "Run or install Claude Code hooks",
		Long:  "Claude Code runs a hook with a JSON payload on standard input. A hook always exits 0.",
	}
	for _, h := range [][2]string{
		{"block-ask", "Deny AskUserQuestion, whose dialog no one would see"},
		{"comment-guard [deny|warn|off]", "Leave comments for people to write"},
		{"image-guard", "Have Read take a smaller copy of a large image"},
		{"keep-going", "Continue until .claude/goal-done or .claude/goal-stop is written"},
		{"notify [always|unfocused|never]", "Ring and show a toast when permission is requested"},
		{"path-guard", "Deny project paths that were resolved against Claude Code's session store"},
		{"reply-check", "Block once a turn that leaves a Telegram message unanswered"},
		{"role-guard ROLE", "Deny the commands that a role rules out"},
		{"state", "Keep session-status.json and the pane's last event"},
		{"strip-markdown", "Make Telegram replies plain text"},
	} {
		group.AddCommand(&cobra.Command{Use: h[0], Short: h[1], RunE: func(cmd *cobra.Command, args []string) error {
			runHook(cmd.Context(), cmd.Name(), args)
			return nil
		}})
	}
	group.AddCommand(
		a.hookSettingsCommand("install NAME[=ARGUMENT]...", "Add hooks to Claude Code's settings", hook.Settings.Install),
		a.hookSettingsCommand("uninstall NAME...", "Remove hooks from Claude Code's settings", hook.Settings.Uninstall),
	)
	return []*cobra.Command{group}
}

// ranHook runs the hook that args name, if they do. Hooks run on every tool
// call, so they skip the making of signal handlers and of the command tree.
func ranHook(args []string) bool {
	if len(args) < 2 || args[0] != "hook" || strings.HasPrefix(args[len(args)-1], "-") {
		return false
	}
	// A misspelt name is a wrong call, unless Claude Code makes it: it would take
	// that exit status for a refusal of every tool or prompt.
	if claude.HookTriggers(args[1]) == nil && args[1] != "cost-line" &&
		(os.Getenv("CLAUDE_PROJECT_DIR") == "" || slices.Contains(args, "install") || slices.Contains(args, "uninstall") || strings.HasPrefix(args[1], "-")) {
		return false
	}
	runHook(context.Background(), args[1], args[2:])
	return true
}

// runHook never fails: Claude Code takes exit 2 for a refusal, and shows any other as an error.
func runHook(ctx context.Context, name string, args []string) {
	h, _ := hook.Named(name, strings.Join(args, " ")) // Run reports it
	if err := h.Run(ctx, os.Stdin, os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "hermitctl hook %s: %v\n", name, err)
	}
}

func (a *app) hookSettingsCommand(use, short string, edit func(hook.Settings, ...string) (bool, error)) *cobra.Command {
	var user, local bool
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.MinimumNArgs(1), ValidArgs: claude.HookNames()}
	cmd.Flags().BoolVar(&user, "user", false, "the user's settings, in place of the project's .claude/settings.json")
	cmd.Flags().BoolVar(&local, "local", false, "the project's .claude/settings.local.json, which is not for committing")
	cmd.MarkFlagsMutuallyExclusive("user", "local")
	cmd.RunE = func(cmd *cobra.Command, hooks []string) error {
		install := cmd.Name() == "install"
		for _, spec := range hooks {
			name, arg, _ := strings.Cut(spec, "=")
			if _, err := hook.Named(name, arg); err != nil && (install || claude.HookTriggers(name) == nil) {
				return wrongCall("%w (an argument is given as NAME=ARGUMENT)", err)
			}
		}
		var s hook.Settings
		var err error
		if s.Path, err = hookSettingsPath(user, local); err != nil {
			return err
		}
		if s.Continuations, err = worker.GoalMax(os.Getenv("KEEP_GOING_MAX")); err != nil && install {
			return err
		}
		program, err := a.lastingProgram(install)
		if err != nil {
			return err
		}
		s.Command = []string{program, "hook"}
		changed, err := edit(s, hooks...)
		if changed {
			fmt.Printf("%sed %s: %s\n", cmd.Name(), strings.Join(hooks, ", "), s.Path)
		} else if err == nil {
			fmt.Println("nothing to change:", s.Path)
		}
		return err
	}
	return cmd
}

func hookSettingsPath(user, local bool) (string, error) {
	dir, name := filepath.Join(os.Getenv("CLAUDE_PROJECT_DIR"), ".claude"), "settings.json"
	if local {
		name = "settings.local.json"
	}
	if user {
		home, err := os.UserHomeDir()
		if dir = cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")); err != nil && os.Getenv("CLAUDE_CONFIG_DIR") == "" {
			return "", err
		}
	}
	return filepath.Abs(filepath.Join(dir, name))
}

// lastingProgram returns a path of this program that will still be there
// tomorrow. What `go run` built will not, so with keep it is copied.
func (a *app) lastingProgram(keep bool) (string, error) {
	program, err := os.Executable()
	if err != nil || !keep || !strings.Contains(filepath.ToSlash(program), "/go-build") {
		return program, err
	}
	config, err := a.config()
	if err != nil {
		return "", err
	}
	return selfPath(config.Root), keepSelf(config.Root)
}
