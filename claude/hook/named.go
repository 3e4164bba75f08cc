package hook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
)

// Named returns a ready-made hook; claude.HookNames lists them. The argument is
// a role for role-guard, a mode or "" for comment-guard and notify, and "" for
// the others.
//
// With an error comes a Hook that fails with it, open or closed as the named
// one would, so that a wrong line in a settings file does no more harm than that.
func Named(name, arg string) (Hook, error) {
	var h Hook
	var err error
	var modes []string
	switch name {
	case "block-ask":
		h = Hook{Handle: blockAsk}
	case "comment-guard":
		h, modes = Hook{Handle: commentGuard(arg).handle}, []string{"deny", "warn", "off"}
	case "cost-line": // a status line, and so not among those that can be installed
		h = Hook{Handle: costLine}
	case "image-guard":
		h = Hook{Handle: imageGuard}
	case "keep-going":
		h = Hook{Handle: keepGoing, Event: Stop}
	case "notify":
		h, modes = Hook{Handle: notifier(arg).handle, Event: PermissionRequest}, []string{"always", "unfocused", "never"}
	case "reply-check":
		h = Hook{Handle: replyCheck, Event: Stop}
	case "strip-markdown":
		h = Hook{Handle: stripMarkdown}
	case "path-guard":
		h = Hook{Handle: pathGuard}
	case "role-guard":
		h, modes = Hook{Handle: roleGuard(arg).handle, FailClosed: true}, []string{arg}
		if err = hermit.Role(arg).Check(); arg == "" {
			err = fmt.Errorf("role-guard needs a role as its argument: %s, %s or %s", hermit.Reviewer, hermit.Controller, hermit.Impl)
		}
	case "state":
		h = Hook{Handle: keepState, Event: Notification}
	default:
		err = unknownHook(name)
	}
	if err == nil && arg != "" && !slices.Contains(modes, arg) {
		err = fmt.Errorf("%s has no mode %q: %s", name, arg, strings.Join(append([]string{"leave it out"}, modes...), ", or use "))
	}
	if err != nil {
		h.Handle = func(context.Context, *Input) (Output, error) { return Output{}, err }
	}
	return h, err
}

func unknownHook(name string) error {
	return fmt.Errorf("there is no hook %q: use one of %s", name, strings.Join(claude.HookNames(), ", "))
}

const (
	telegramTools = "mcp__plugin_telegram_telegram__"
	replyTool     = telegramTools + "reply"
)

func blockAsk(_ context.Context, in *Input) (Output, error) {
	if in.Event != PreToolUse || in.Tool != "AskUserQuestion" {
		return Output{}, nil
	}
	return Output{Block: "No one is watching this terminal, so the AskUserQuestion dialog would never be answered. " +
		"Send the question with its options as numbered lines (1., 2., ...): through " + replyTool +
		" if you have that tool, else as your reply. Then end your turn and wait; the answer comes as the next message."}, nil
}
