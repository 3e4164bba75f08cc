package codex

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// maxArgument is below Linux's limit of 128 KiB for one argument.
const maxArgument = 120 << 10

// Launch returns the command for Codex's own interface, under spec's role. The
// folder is trusted for that one process, so no dialog shows and no setting is
// written. Only a Restricted agent may ask the person at the terminal for more.
//
// The id of a new session is not known ahead: look for it with Transcripts.
//
// The interface cannot take every prompt unchanged: it runs one that starts with
// "!" as a command and drops carriage returns, and an argument has no NUL and at
// most 120 KiB. Such a prompt is saved byte for byte in Home/hermit-prompts, and
// the model is told to read it. Either way, the last word of Argv is what
// Inspect will give as LastPrompt.
func (h *Host) Launch(ctx context.Context, spec hermit.Spec, prompt hermit.Prompt) (hermit.Launch, error) {
	if prompt.Compact {
		return hermit.Launch{}, fmt.Errorf("compact at launch: %w", errors.ErrUnsupported)
	}
	p, err := h.plan(spec)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return hermit.Launch{}, err
	}
	if err := p.brief(); err != nil {
		return hermit.Launch{}, err
	}
	images, _, err := imageFlags(prompt.Images) // a copy must outlive this call
	if err != nil {
		return hermit.Launch{}, err
	}
	text, err := p.argument(prompt.Text)
	if err != nil {
		return hermit.Launch{}, err
	}

	argv, words := []string{p.bin}, []string{"--"}
	if p.Resume != "" {
		rollout := findRollout(p.home, p.Resume)
		if rollout == "" {
			return hermit.Launch{}, fmt.Errorf("%w: %s has no Codex session %s", hermit.ErrSessionLost, p.home, p.Resume)
		}
		if err := p.record(p.Resume); err != nil {
			return hermit.Launch{}, err
		}
		argv, words = append(argv, "resume"), append(words, p.Resume)
		if text != "" {
			text = roleNote(rollout, p.Role) + text
		}
	}
	if text != "" {
		words = append(words, text)
	}
	argv = slices.Concat(argv, p.flags(), p.terminalFlags(), images, words)
	return hermit.Launch{Argv: argv, Env: p.env, Dir: p.Dir, Session: p.Resume}, nil
}

func (p plan) terminalFlags() []string {
	flags := []string{
		// The shared server would run the commands outside the pane, with an
		// environment of its own.
		"--no-daemon",
		"-c", "check_for_update_on_startup=false",
		"-c", fmt.Sprintf(`projects={%s={trust_level="trusted"}}`, tomlValue(p.Dir)),
	}
	switch p.Role {
	case hermit.FullAccess:
		return flags
	case hermit.Restricted:
		return append(flags, "--ask-for-approval=on-request", "-c", `approvals_reviewer="user"`)
	}
	return append(flags, "--ask-for-approval=never")
}

// argument returns the prompt, or a pointer to a file that holds it.
func (p plan) argument(text string) (string, error) {
	bare := strings.TrimSpace(text)
	if bare == "" {
		return "", nil
	}
	if len(text) <= maxArgument && bare[0] != '!' && !strings.ContainsAny(text, "\r\x00") && text == strings.ToValidUTF8(text, "") {
		return text, nil
	}
	dir := filepath.Join(p.home, "hermit-prompts")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path, err := writeTemp(dir, "*.md", []byte(text))
	return "My message to you is in the file " + path + ". Read all of it, and do as it says.", err
}
