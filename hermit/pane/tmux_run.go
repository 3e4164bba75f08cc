package pane

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// on runs commands that address one pane. tmux would read anything but an id
// as a pattern, and an empty target as whichever pane was used last.
func (t *Tmux) on(ctx context.Context, id string, commands ...[]string) (string, error) {
	if !isPaneID(id) {
		return "", fmt.Errorf("%q is not the id of a tmux pane", id)
	}
	return t.script(ctx, false, commands...)
}

func isPaneID(id string) bool {
	return len(id) > 1 && id[0] == '%' && strings.Trim(id[1:], "0123456789") == ""
}

// script gives tmux commands on its standard input, where they are in no
// process list and free of the 16 KB limit on its arguments. The first to fail
// is the last to run.
func (t *Tmux) script(ctx context.Context, startServer bool, commands ...[]string) (string, error) {
	var text strings.Builder
	for i, words := range commands {
		if i > 0 {
			text.WriteString("; ")
		}
		for _, word := range words {
			text.WriteString(quote(word) + " ")
		}
	}
	args := []string{"source-file", "-"}
	if startServer {
		args = append([]string{"start-server", ";"}, args...)
	}
	return t.run(ctx, text.String()+"\n", args...)
}

// quote makes s one word of tmux's command language.
func quote(s string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(s) {
		if c < ' ' || c > '}' || c == '"' || c == '\\' || c == '$' {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}

// literal keeps tmux from expanding a format in s, where #(...) would run.
// Before "[" a run of # is a style, which tmux passes on as it is.
func literal(s string) string {
	var out strings.Builder
	for i := range len(s) {
		if s[i] == '#' && !strings.HasPrefix(strings.TrimLeft(s[i:], "#"), "[") {
			out.WriteByte('#')
		}
		out.WriteByte(s[i])
	}
	return out.String()
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

func (t *Tmux) command(ctx context.Context, args ...string) *exec.Cmd {
	flags := []string{"-u"} // or a client with no UTF-8 locale prints names with _
	if t.Socket != "" {
		flags = append(flags, "-S", t.Socket)
	}
	cmd := exec.CommandContext(ctx, cmp.Or(t.Bin, "tmux"), append(flags, args...)...)
	// This may start the server, and the user's own windows on it are no agent's.
	cmd.Env = slices.DeleteFunc(hermit.Detach(hermit.ChildEnv(t.Env)), func(pair string) bool { return strings.HasPrefix(pair, "HERMIT_AGENT=") })
	return cmd
}

func (t *Tmux) run(ctx context.Context, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tmuxPatience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := t.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(stdin), &stdout, &stderr, 5*time.Second
	err := cmd.Run()
	said := strings.TrimSpace(stderr.String())
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(said, p) })
	}
	switch {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("tmux did not answer: %w", ctx.Err())
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%w: install tmux 3.2 or later", err)
	case has("duplicate session"):
		return "", errDuplicate
	case has("no server running", "server exited", "can't find ", "no such ", "no current target"),
		has("error connecting") && has("No such file", "Connection refused"):
		return "", fmt.Errorf("tmux: %s: %w", said, errGone)
	}
	return "", fmt.Errorf("tmux: %w: %s", err, said)
}
