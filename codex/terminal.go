package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
)

// maxArgument leaves room in the 32,767 characters of a command on Windows.
const maxArgument = 16 << 10

// Launch returns the command for Codex's own interface, under spec's role. The
// folder is trusted for that one process, so no dialog shows and no setting is
// written. Only a Restricted agent may ask the person at the terminal for more.
//
// The prompt reaches the model unchanged. One that cannot safely be an argument
// is put in the thread's queue, where the interface finds it: it would run one
// that starts with "!" as a command, and drop carriage returns. Only one that
// Codex takes in no way, being over 1,048,576 characters or not UTF-8, is saved
// in Home/hermit-prompts, and the model is told to read it there.
//
// Launch.Session is usually empty for a new session: look for it with
// Transcripts. A fork is made by this call, and has its id there.
func (h *Host) Launch(ctx context.Context, spec hermit.Spec, prompt hermit.Prompt) (hermit.Launch, error) {
	if prompt.Compact {
		return hermit.Launch{}, fmt.Errorf("compact at launch: %w", errors.ErrUnsupported)
	}
	if prompt.Command != "" {
		return hermit.Launch{}, fmt.Errorf("run a command at launch: %w", errors.ErrUnsupported)
	}
	p, err := h.plan(spec)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return hermit.Launch{}, err
	}
	images, _, err := checkImages(prompt.Images) // a copy must outlive this call
	if err = cmp.Or(err, p.checkTerminalLogin(), p.cli().Brief(p.Spec)); err != nil {
		return hermit.Launch{}, err
	}
	text, err := p.fit(prompt.Text)
	if err != nil {
		return hermit.Launch{}, err
	}
	if p.Resume != "" && findRollout(p.home, p.Resume) == "" {
		return hermit.Launch{}, fmt.Errorf("%w: %s has no Codex session %s", hermit.ErrSessionLost, p.home, p.Resume)
	}
	if err := p.prepare(ctx, p.trustFlags()...); err != nil {
		return hermit.Launch{}, err
	}
	profile, err := p.terminalProfile()
	if err != nil {
		return hermit.Launch{}, err
	}
	id := p.Resume
	if text != "" {
		text = roleNote(findRollout(p.home, id), p.Role) + text
	}
	if p.InProject() {
		if id, err = p.threadForTerminal(ctx); err != nil {
			return hermit.Launch{}, err
		}
	}
	if len(text) > maxArgument || strings.HasPrefix(strings.TrimSpace(text), "!") || strings.ContainsAny(text, "\r\x00") {
		if id == "" {
			if id, err = p.newThread(ctx); err != nil {
				return hermit.Launch{}, err
			}
		}
		if err := p.enqueue(ctx, id, text, images); err != nil {
			return hermit.Launch{}, err
		}
		text, images = "", nil
	}

	argv := slices.Concat([]string{p.bin}, p.flags(), profile, p.trustFlags(), p.terminalFlags(), imageFlags(images), []string{"--"})
	if id != "" {
		argv = append(slices.Insert(argv, 1, "resume"), id)
		err = p.cli().Record(p.Spec, id)
	}
	if text != "" {
		argv = append(argv, text)
	}
	return hermit.Launch{Argv: argv, Env: p.env, Dir: p.Dir, Session: id}, err
}

func (r rights) trustFlags() []string {
	return []string{"-c", fmt.Sprintf(`projects={%s={trust_level="trusted"}}`, tomlValue(r.Dir))}
}

func (r rights) terminalFlags() []string {
	flags := []string{
		// The shared server would run the commands outside the pane, with an
		// environment of its own.
		"--no-daemon",
		"-c", "check_for_update_on_startup=false",
	}
	if r.Role == hermit.FullAccess {
		return flags
	}
	// The interface brings tools that make worktrees and start other threads,
	// from outside the sandbox. A server of the same name displaces them.
	flags = append(flags, "-c", `mcp_servers.codex_tui={command="false",enabled=false}`)
	if r.Role == hermit.Restricted {
		return append(flags, "--ask-for-approval=on-request", "-c", `approvals_reviewer="user"`)
	}
	return append(flags, "--ask-for-approval=never")
}

// fit returns the prompt, or if Codex cannot take it a pointer to a file.
func (p plan) fit(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	if utf8.ValidString(text) && utf8.RuneCountInString(text) <= maxPrompt {
		return text, nil
	}
	dir := filepath.Join(p.home, "hermit-prompts")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path, err := writeTemp(dir, "*.md", []byte(text))
	return "My message to you is in the file " + path + ". Read all of it, and do as it says.", err
}
