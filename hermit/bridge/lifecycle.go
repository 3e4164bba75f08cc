package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	defaultHookLimit = 30 * time.Second
	// maxEnvBytes is under Linux's 128 KiB for one variable.
	maxEnvBytes = 120 << 10
)

// A Turn is what PreRun and PostRun are told.
type Turn struct {
	Chat hermit.Chat
	// Session is empty before the first turn of a conversation.
	Session string
	Prompt  string
	// Reply is empty before the turn.
	Reply string
}

func (b *Bridge) hookLimit() time.Duration { return cmp.Or(b.shortHookLimit, defaultHookLimit) }

func (b *Bridge) boot(ctx context.Context) {
	if b.Boot != nil {
		limited, cancel := context.WithTimeout(ctx, b.hookLimit())
		b.warn("run Boot", b.Boot(limited))
		cancel()
	}
	if path := b.script("boot.sh"); path != "" {
		cmd := exec.Command(path)
		cmd.Dir, b.bootJobs = b.agent().Dir(), b.group()
		_, err := b.output(ctx, b.bootJobs, cmd, b.hookLimit())
		b.warn("run boot.sh", err)
	}
}

func (b *Bridge) preRun(ctx context.Context, t *turn, hook Turn) error {
	path := b.script("pre-run.sh")
	if b.PreRun == nil && path == "" {
		return nil
	}
	if state, _ := b.agent().State(); !t.aside() {
		hook.Session = state.Session
	}
	if b.PreRun != nil {
		limited, cancel := context.WithTimeout(ctx, b.hookLimit())
		defer cancel()
		if err := b.PreRun(limited, hook); err != nil {
			return err
		}
	}
	if path == "" {
		return nil
	}
	_, err := b.runScript(ctx, t, path, hook)
	return err
}

// postRun returns the reply to send.
func (b *Bridge) postRun(ctx context.Context, t *turn, hook Turn) string {
	if b.PostRun != nil {
		limited, cancel := context.WithTimeout(ctx, b.hookLimit())
		defer cancel()
		reply, err := b.PostRun(limited, hook)
		if b.warn("run PostRun", err); err == nil {
			hook.Reply = cmp.Or(reply, hook.Reply)
		}
	}
	path := b.script("post-run.sh")
	if path == "" {
		return hook.Reply
	}
	reply, err := b.runScript(ctx, t, path, hook)
	if b.warn("run post-run.sh", err); err != nil || reply == "" {
		return hook.Reply
	}
	if len(hook.Reply) > maxEnvBytes {
		// A script that saw only the start has replaced only the start.
		if source, _ := os.ReadFile(path); !bytes.Contains(source, []byte("CODEX_REPLY_FILE")) {
			reply += hook.Reply[len(prefix(hook.Reply, maxEnvBytes)):]
		}
	}
	return reply
}

// script returns the path of a lifecycle script, if it is to be run.
func (b *Bridge) script(name string) string {
	if b.agent().Sandboxed {
		return "" // the agent could write one, and so leave its sandbox
	}
	path := filepath.Join(b.agent().Dir(), "scripts", "hooks", name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return ""
	}
	return path
}

func (b *Bridge) runScript(ctx context.Context, t *turn, path string, hook Turn) (string, error) {
	cmd := exec.Command(path)
	cmd.Dir = b.agent().Dir()
	cmd.Env = []string{"CODEX_THREAD_ID=" + hook.Session, "CODEX_CHAT_ID=" + hook.Chat.ID}
	for name, text := range map[string]string{"CODEX_PROMPT": hook.Prompt, "CODEX_REPLY": hook.Reply} {
		file := b.agent().Private(filesDir, t.rec.key, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
			return "", err
		}
		cmd.Env = append(cmd.Env, name+"_FILE="+file, name+"="+strings.ReplaceAll(prefix(text, maxEnvBytes), "\x00", ""))
	}
	if b.turnJobs == nil {
		b.turnJobs = b.group()
	}
	return b.output(ctx, b.turnJobs, cmd, b.hookLimit())
}

func (b *Bridge) group() *hermit.Group { return b.spec().Group() }

// output runs cmd in g and returns what it printed. cmd.Env is added to the
// agent's environment.
func (b *Bridge) output(ctx context.Context, g *hermit.Group, cmd *exec.Cmd, limit time.Duration) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s took over %s", filepath.Base(cmd.Path), span(limit)))
	defer cancel()
	stdout, stderr := &capped{room: maxMessageBytes}, &capped{room: 4 << 10}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.Env = hermit.ChildEnv(nil, slices.Concat(b.Env, cmd.Env)...)
	err := g.Run(ctx, cmd)
	text := strings.TrimRight(string(stdout.data), " \t\r\n")
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return text, nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, os.ErrNotExist) && filepath.Ext(cmd.Path) == ".sh":
		return "", fmt.Errorf("%w: check its #! line, and that its lines do not end in CRLF", err)
	case errors.Is(err, syscall.ENOEXEC):
		return "", fmt.Errorf("%w: it must start with a #! line, with no byte order mark", err)
	}
	if said := internal.OneLine(cmp.Or(string(stderr.data), text)); said != "" {
		err = fmt.Errorf("%w: %s", err, clip(said, 500))
	}
	return "", err
}

// A capped keeps the start of what is written to it.
type capped struct {
	data []byte
	room int
}

func (c *capped) Write(p []byte) (int, error) {
	c.data = append(c.data, p[:min(len(p), c.room-len(c.data))]...)
	return len(p), nil
}
