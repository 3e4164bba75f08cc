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

// hooks runs the lifecycle funcs and scripts, and the transcriber.
type hooks struct {
	b *Bridge
	// These hold what the scripts leave running, until Run ends. They are two so
	// that a script that times out spares what boot.sh started. Only one script
	// runs at a time.
	bootJobs, turnJobs *hermit.Group
}

// end ends what the scripts left running.
func (h *hooks) end() {
	for _, g := range []*hermit.Group{h.bootJobs, h.turnJobs} {
		if g != nil {
			h.b.warn("end what a script left running", g.Kill())
		}
	}
}

// editsReplies reports whether a post-run hook may replace what the agent writes.
func (h *hooks) editsReplies() bool { return h.b.PostRun != nil || h.script("post-run.sh") != "" }

func (h *hooks) hookLimit() time.Duration { return cmp.Or(h.b.shortHookLimit, defaultHookLimit) }

func (h *hooks) boot(ctx context.Context) {
	if h.b.Boot != nil {
		limited, cancel := context.WithTimeout(ctx, h.hookLimit())
		h.b.warn("run Boot", h.b.Boot(limited))
		cancel()
	}
	if path := h.script("boot.sh"); path != "" {
		cmd := exec.Command(path)
		cmd.Dir = h.b.agent().Dir()
		h.bootJobs = h.group()
		_, err := h.output(ctx, h.bootJobs, cmd, h.hookLimit())
		h.b.warn("run boot.sh", err)
	}
}

func (h *hooks) preRun(ctx context.Context, rec *record, hook Turn) error {
	path := h.script("pre-run.sh")
	if h.b.PreRun == nil && path == "" {
		return nil
	}
	if state, _ := h.b.agent().State(); !isAside(rec.Message) {
		hook.Session = state.Session
	}
	if h.b.PreRun != nil {
		limited, cancel := context.WithTimeout(ctx, h.hookLimit())
		defer cancel()
		if err := h.b.PreRun(limited, hook); err != nil {
			return err
		}
	}
	if path == "" {
		return nil
	}
	_, err := h.runScript(ctx, rec, path, hook)
	return err
}

// postRun returns the reply to send.
func (h *hooks) postRun(ctx context.Context, rec *record, hook Turn) string {
	if h.b.PostRun != nil {
		limited, cancel := context.WithTimeout(ctx, h.hookLimit())
		defer cancel()
		reply, err := h.b.PostRun(limited, hook)
		h.b.warn("run PostRun", err)
		if err == nil {
			hook.Reply = cmp.Or(reply, hook.Reply)
		}
	}
	path := h.script("post-run.sh")
	if path == "" {
		return hook.Reply
	}
	reply, err := h.runScript(ctx, rec, path, hook)
	h.b.warn("run post-run.sh", err)
	if err != nil || reply == "" {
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
func (h *hooks) script(name string) string {
	if h.b.agent().Sandboxed {
		return "" // the agent could write one, and so leave its sandbox
	}
	path := filepath.Join(h.b.agent().Dir(), "scripts", "hooks", name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return ""
	}
	return path
}

func (h *hooks) runScript(ctx context.Context, rec *record, path string, hook Turn) (string, error) {
	cmd := exec.Command(path)
	cmd.Dir = h.b.agent().Dir()
	cmd.Env = []string{"CODEX_THREAD_ID=" + hook.Session, "CODEX_CHAT_ID=" + hook.Chat.ID}
	for name, text := range map[string]string{"CODEX_PROMPT": hook.Prompt, "CODEX_REPLY": hook.Reply} {
		file := h.b.agent().Private(filesDir, rec.key, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
			return "", err
		}
		cmd.Env = append(cmd.Env, name+"_FILE="+file, name+"="+strings.ReplaceAll(prefix(text, maxEnvBytes), "\x00", ""))
	}
	if h.turnJobs == nil {
		h.turnJobs = h.group()
	}
	return h.output(ctx, h.turnJobs, cmd, h.hookLimit())
}

func (h *hooks) group() *hermit.Group { return h.b.spec().Group() }

// output runs cmd in g and returns what it printed. cmd.Env is added to the
// agent's environment.
func (h *hooks) output(ctx context.Context, g *hermit.Group, cmd *exec.Cmd, limit time.Duration) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s took over %s", filepath.Base(cmd.Path), span(limit)))
	defer cancel()
	stdout, stderr := &capped{room: maxMessageBytes}, &capped{room: 4 << 10}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.Env = hermit.ChildEnv(nil, slices.Concat(h.b.Env, cmd.Env)...)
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
		err = fmt.Errorf("%s (%w)", clip(said, 500), err)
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

func (h *hooks) transcribe(ctx context.Context, path string) (string, error) {
	cmd := exec.Command(h.b.Transcriber[0], h.b.Transcriber[1:]...)
	cmd.Args = append(cmd.Args, path)
	// Not the workspace, or an agent could supply the program or its modules.
	cmd.Dir = string(h.b.Agent.Root)
	g := h.group()
	said, err := h.output(ctx, g, cmd, transcribeLimit)
	h.b.warn("end the transcriber", g.Kill())
	if err == nil && said == "" {
		err = errors.New("it printed nothing")
	}
	return said, err
}
